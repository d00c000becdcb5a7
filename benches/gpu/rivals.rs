//! Finds the fastest right form of a baseline, and times it.

use monograph::Result;
use monograph::backend::cuda::Precision;
use monograph_harness::baselines::{Baselines, Chain, Ends, Family, Form, Job};
use monograph_harness::bench::{Problem, Times, count_sets, step_result, transposed};

use crate::machine::Machine;
use crate::ours::tolerance;
use crate::timing::{Replay, Stopwatch};

struct Rival<'a, M: Machine> {
    machine: &'a M,
    baselines: Baselines<'a, M>,
    problem: &'a Problem,
    family: Family,
    job: Job<'a>,
    ends: Vec<Ends<'a, M>>,
}

/// A node-major baseline gets its inputs and leaves its outputs in that layout, at no charge.
pub fn measure<M: Machine>(
    family: Family,
    precision: Precision,
    problem: &Problem,
    stopwatch: Stopwatch<'_, M>,
) -> Result<Times> {
    let (machine, samples, channels) =
        (stopwatch.machine, problem.case.batch, problem.case.channels);
    let libraries = machine.libraries()?;
    let node_major = family.is_node_major().then(|| transposed(&problem.inputs, samples, channels));
    let model = problem.plan.as_ref().map(|plan| (plan, &problem.parameters[..]));
    let step = problem.case.trains().then(Problem::step);
    let job = Job { matrix: &problem.matrix, samples, channels, model, step, precision };
    let inputs = node_major.as_ref().unwrap_or(&problem.inputs);
    let end = if step.is_some() { &problem.targets } else { &vec![0.0; problem.expected.len()] };
    let mut ends = vec![job.ends(machine, inputs, end)?];
    let bytes = ends[0].iter().map(|array| array.length() * array.element.bytes()).sum();
    for _ in 1..count_sets(machine.cache_bytes()?, bytes) {
        ends.push(job.ends(machine, inputs, end)?);
    }
    let baselines = Baselines::new(machine, &*libraries)?;
    let rival = Rival { machine, baselines, problem, family, job, ends };
    let (form, mut notes) = rival.search()?;
    let chain = rival.baselines.chain(form, rival.job, &rival.ends)?;
    let times = rival.checked(&chain)?.measure(stopwatch, rival.ends.len())?;
    notes.splice(..0, [form.to_string(), times.note]);
    notes.retain(|note| !note.is_empty());
    Ok(Times { note: notes.join("; "), ..times })
}

impl<M: Machine> Rival<'_, M> {
    /// The fastest form that is right, and what was amiss with others.
    fn search(&self) -> Result<(Form, Vec<String>)> {
        let (mut best, mut notes) = (self.family.plain(), Vec::new());
        let changes = self.family.changes(self.job.model.is_some(), self.job.step.is_some());
        if changes.is_empty() {
            return Ok((best, notes));
        }
        let mut least = self.trial(best);
        for change in changes {
            let form = change(best);
            match (self.trial(form), &least) {
                (Err(cause), _) => notes.push(format!("left out {form} ({cause})")),
                (Ok(seconds), Ok(least)) if seconds >= *least => {}
                (Ok(seconds), earlier) => {
                    notes.extend(
                        earlier.as_ref().err().map(|cause| format!("left out {best} ({cause})")),
                    );
                    (best, least) = (form, Ok(seconds));
                }
            }
        }
        least.map(|_| (best, notes))
    }

    fn trial(&self, form: Form) -> Result<f64> {
        let chain = self.baselines.chain(form, self.job, &self.ends[..1])?;
        self.checked(&chain)?.estimate()
    }

    /// Checks the calls as they are then timed: from a CUDA graph.
    fn checked<'b>(&'b self, chain: &'b Chain<'_, M>) -> Result<Replay<'b, M>> {
        let mut replay = Replay::new(self.machine, |set| chain.run(set))?;
        chain.restart()?;
        replay.run_once()?;
        let found = if self.job.step.is_some() {
            chain.trained().map(|(loss, state)| step_result(loss, state))?
        } else {
            let ([rows, columns], found) =
                (self.problem.output_shape(), self.ends[0][1].download()?);
            if self.family.is_node_major() { transposed(&found, rows, columns) } else { found }
        };
        self.problem.check(&found, tolerance(self.job.precision)).map(|()| replay)
    }
}
