//! Times a contender on the device, warm and past L2.

use std::ops::Range;

use monograph::Result;
use monograph_harness::baselines::library::Call;
use monograph_harness::bench::{Runs, Session, Times};

use crate::machine::Machine;

/// Work on any set of arrays. Each run of it is one CUDA graph, if it can be captured.
pub struct Replay<'a, M> {
    machine: &'a M,
    work: Box<dyn FnMut(usize) -> Result<()> + 'a>,
}

impl<'a, M: Machine> Replay<'a, M> {
    pub fn new(machine: &'a M, mut work: impl FnMut(usize) -> Result<()> + 'a) -> Result<Self> {
        // A first run loads kernels and allocates, which a capture cannot.
        machine.time(&mut || work(0))?;
        Ok(Self { machine, work: Box::new(work) })
    }

    /// Does the work once on set 0, and gives its seconds.
    pub fn run_once(&mut self) -> Result<f64> {
        let graph = self.capture(&[0]);
        self.machine.time(&mut || self.start(graph.as_ref().ok(), &[0]))
    }

    /// The warm seconds of one operation from a single run, which is enough to choose among forms.
    pub fn estimate(mut self) -> Result<f64> {
        let runs = Runs::new(1, self.run_once()?);
        let warm = runs.iter().next().expect("there is a warm run");
        let graph = self.capture(warm);
        // A graph's first launch also uploads it.
        self.start(graph.as_ref().ok(), warm)?;
        let seconds = self.machine.time(&mut || self.start(graph.as_ref().ok(), warm))?;
        Ok(seconds / warm.len() as f64)
    }

    pub fn measure(mut self, stopwatch: Stopwatch<'_, M>, sets: usize) -> Result<Times> {
        let runs = Runs::new(sets, self.run_once()?);
        let sets: Vec<_> = runs.iter().collect();
        let graphs: Result<Vec<_>> = sets.iter().map(|sets| self.capture(sets)).collect();
        let note = graphs.as_ref().err().map(|cause| format!("no CUDA graph: {cause}"));
        let graphs = graphs.unwrap_or_default();
        graphs.iter().try_for_each(|graph| graph())?;
        let times = stopwatch.measure(&runs, |run| self.start(graphs.get(run), sets[run]))?;
        Ok(Times { note: note.unwrap_or_default(), ..times })
    }

    /// The result must not outlive `self`, which holds the work's memory.
    fn capture(&mut self, sets: &[usize]) -> Result<Call<'a>> {
        self.machine.capture(&mut || self.start(None, sets))
    }

    fn start(&mut self, graph: Option<&Call<'_>>, sets: &[usize]) -> Result<()> {
        match graph {
            Some(graph) => graph(),
            None => sets.iter().try_for_each(|&set| (self.work)(set)),
        }
    }
}

pub struct Stopwatch<'a, M> {
    pub machine: &'a M,
    pub session: &'a mut Session,
    pub id: &'a str,
}

impl<M: Machine> Stopwatch<'_, M> {
    /// `start` starts the run with an index.
    pub fn measure(self, runs: &Runs, mut start: impl FnMut(usize) -> Result<()>) -> Result<Times> {
        let lengths: Vec<_> = runs.iter().map(<[_]>::len).collect();
        let mut median = |name: &str, runs: Range<usize>| {
            let mut runs = runs.cycle();
            self.session.median(&format!("{}/{name}", self.id), |count| {
                let mut operations = 0;
                let seconds = self.machine.time(&mut || {
                    while operations < count as usize {
                        let run = runs.next().expect("the runs come round again");
                        operations += start(run).map(|()| lengths[run])?;
                    }
                    Ok(())
                })?;
                Ok(seconds / operations as f64)
            })
        };
        let warm = median("warm", 0..1)?;
        let past_l2 = (lengths.len() > 1).then(|| median("past L2", 1..lengths.len()));
        Ok(Times { warm, past_l2: past_l2.transpose()?, note: String::new() })
    }
}
