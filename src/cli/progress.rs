//! Progress on standard error, and Ctrl-C during training.

use std::ops::ControlFlow;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use monograph::train::{Outcome, Progress, RunFolder, Training};
use monograph::{Error, Result};

/// What a shell reports for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;
/// The lines that stand for the bar when standard error is no terminal.
const LOG_LINES: usize = 10;

/// Set while a run can save. Ctrl-C clears it, which asks the run to save and stop.
static KEEP_TRAINING: AtomicBool = AtomicBool::new(false);

/// A bar that shows on a terminal alone, and clears itself.
fn bar(label: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {bar:24} {percent:>3}% {eta:>3} {wide_msg}");
    ProgressBar::no_length()
        .with_style(style.expect("the template is well formed"))
        .with_prefix(label)
        .with_finish(ProgressFinish::AndClear)
}

/// An observer of the items done and their total.
pub fn counter(label: &'static str) -> impl FnMut(usize, usize) {
    let bar = bar(label);
    move |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    }
}

/// Runs with a bar. The first Ctrl-C saves and stops; any other ends the process at once.
pub fn train(training: Training<'_>, folder: &RunFolder) -> Result<Outcome> {
    static HANDLER: Once = Once::new();
    KEEP_TRAINING.store(true, Ordering::SeqCst);
    let mut handled = Ok(());
    HANDLER.call_once(|| {
        let handler = || {
            if !KEEP_TRAINING.swap(false, Ordering::SeqCst) {
                std::process::exit(INTERRUPTED);
            }
        };
        handled = ctrlc::set_handler(handler);
    });
    handled.map_err(|error| Error::Device(format!("cannot start a thread for Ctrl-C: {error}")))?;

    let (bar, mut logged) = (bar("Training").with_position(training.steps_taken()), 0);
    let outcome = training.run(|progress| {
        bar.set_length(progress.total_steps);
        bar.set_position(progress.steps);
        let line = LOG_LINES * progress.epochs / progress.total_epochs;
        if !bar.is_hidden() {
            bar.set_message(describe(progress));
        } else if std::mem::replace(&mut logged, line) < line {
            eprintln!("{}", describe(progress));
        }
        match KEEP_TRAINING.load(Ordering::SeqCst) {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    });
    // A request may also have come after the last step. Either way the run is saved.
    let was_asked_to_stop = !KEEP_TRAINING.swap(false, Ordering::SeqCst);
    if was_asked_to_stop && matches!(outcome, Ok(_) | Err(Error::Interrupted)) {
        bar.finish_and_clear();
        let out = folder.path().display();
        eprintln!("Interrupted and saved. To go on, repeat the command with --resume --out {out}");
        std::process::exit(INTERRUPTED);
    }
    outcome
}

fn describe(progress: &Progress) -> String {
    let Some(epoch) = progress.last_epoch else { return String::new() };
    let (done, total, loss) = (progress.epochs, progress.total_epochs, epoch.train_loss);
    let validation = epoch.validation_loss.map(|loss| format!(", validation {loss:.2e}"));
    format!("Epoch {done}/{total}: loss {loss:.2e}{}", validation.unwrap_or_default())
}
