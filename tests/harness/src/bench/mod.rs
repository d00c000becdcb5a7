//! What the CPU and GPU benchmarks share: cases, their data and answers, and timing.

mod alloy;
mod case;
mod problem;
mod random;
mod record;
mod runs;
mod session;

pub use alloy::alloy_model;
pub use case::{Case, Task, W1, gcn_stack, workloads};
pub use problem::{Problem, step_result, transposed};
pub use random::random;
pub use record::{Record, Role, Times};
pub use runs::{Runs, count_sets};
pub use session::{Flags, Session, exit_code};
