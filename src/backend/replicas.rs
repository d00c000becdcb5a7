//! Monte Carlo sweeps of a local network, on many configurations side by side.

use monograph_monte_carlo::Replica;
use monograph_monte_carlo::network::Tables;

use crate::Result;

/// A device's copies of some [`Replica`]s, with their cached sums.
///
/// A replica's moves follow from its seed, so they do not depend on the others or on the threads.
pub trait Replicas: Send {
    /// The network, as this device has cut and wrapped it.
    fn tables(&self) -> &Tables;

    /// How many replicas keep the device busy.
    fn width(&self) -> usize;

    /// Takes on these configurations in place of any earlier ones, and sets their energies.
    fn load(&mut self, replicas: &mut [Replica]) -> Result<()>;

    /// Lets each of the loaded replicas try about so many moves, with its present `beta` and `seed`,
    /// and sets its occupants and its energy. Returns the moves that all of them tried.
    fn sweep(&mut self, replicas: &mut [Replica], moves: u64) -> Result<u64>;
}
