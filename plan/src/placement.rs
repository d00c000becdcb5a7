//! Places buffers in one arena, so that two share memory when their lifetimes do not overlap.

use std::ops::Range;

use crate::ops::{Buffer, Op};

/// Where each buffer lies in an arena, in whatever unit its size was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    offsets: Vec<usize>,
    size: usize,
}

impl Placement {
    /// Places the buffers of ops that run in `phases`. A buffer lives from the first phase that
    /// touches it through the last, so the ops of one phase may interleave in any way.
    pub fn new<'a>(
        phases: impl IntoIterator<Item = &'a [Op]>,
        size_of: impl Fn(Buffer) -> usize,
    ) -> Self {
        Self::of_buffers(phases.into_iter().map(|ops| ops.iter().flat_map(Op::buffers)), size_of)
    }

    /// The same, given the buffers that each phase touches.
    pub fn of_buffers(
        phases: impl IntoIterator<Item: IntoIterator<Item = Buffer>>,
        size_of: impl Fn(Buffer) -> usize,
    ) -> Self {
        let mut lifetimes: Vec<Option<(Buffer, Range<usize>)>> = Vec::new();
        for (phase, buffers) in phases.into_iter().enumerate() {
            for buffer in buffers {
                lifetimes.resize(lifetimes.len().max(buffer.id + 1), None);
                lifetimes[buffer.id].get_or_insert((buffer, phase..phase)).1.end = phase + 1;
            }
        }
        let mut offsets = vec![0; lifetimes.len()];
        let mut waiting: Vec<_> = lifetimes.into_iter().flatten().collect();
        // Small buffers go last, into the gaps that large ones leave.
        waiting.sort_by_key(|&(buffer, _)| std::cmp::Reverse(size_of(buffer)));

        // Sorted by offset: each buffer's span in the arena and its lifetime.
        let mut placed: Vec<(Range<usize>, Range<usize>)> = Vec::new();
        for (buffer, lifetime) in waiting {
            let (size, mut offset) = (size_of(buffer), 0);
            for (span, other) in &placed {
                let coexist = other.start < lifetime.end && lifetime.start < other.end;
                if coexist && span.start < offset + size {
                    offset = offset.max(span.end);
                }
            }
            offsets[buffer.id] = offset;
            let position = placed.partition_point(|(span, _)| span.start < offset);
            placed.insert(position, (offset..offset + size, lifetime));
        }
        Self { offsets, size: placed.iter().map(|(span, _)| span.end).max().unwrap_or(0) }
    }

    /// Where a buffer starts.
    #[inline]
    pub fn offset(&self, buffer: Buffer) -> usize {
        self.offsets[buffer.id]
    }

    /// The size of the arena.
    pub fn size(&self) -> usize {
        self.size
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Plan;
    use crate::ops::Loss;

    #[test]
    fn live_buffers_never_overlap_and_dead_ones_are_reused() {
        let model = "gcn:8,resgcn:5,resgcn:5,gcn:9,flatten,dense:3,dense:1".parse().unwrap();
        let plan = Plan::new(&model, &"torus:3x4".parse().unwrap(), 2, Loss::SquaredError).unwrap();
        let ops = plan.training();
        let placement = Placement::new(ops.chunks(1), Buffer::elements);

        let touches = |ops: &[Op], buffer| ops.iter().flat_map(Op::buffers).any(|b| b == buffer);
        for now in 0..ops.len() {
            let mut taken = vec![false; placement.size()];
            let live =
                |&&buffer: &&Buffer| touches(&ops[..=now], buffer) && touches(&ops[now..], buffer);
            for &buffer in plan.buffers().iter().filter(live) {
                let span = &mut taken[placement.offset(buffer)..][..buffer.elements()];
                assert!(!span.contains(&true), "{buffer:?} overlaps another at op {now}");
                span.fill(true);
            }
        }
        assert!(placement.size() < plan.buffers().iter().map(|buffer| buffer.elements()).sum());
    }
}
