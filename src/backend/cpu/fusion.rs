//! Finds neighbouring ops that one kernel can run, so that values between them stay in registers.

use crate::plan::ops::{Addend, Epilogue, Op, Source, Weight};

/// The most dense products that are summed before the last one of a kernel.
pub(super) const MOST_EARLIER_TERMS: usize = 7;

/// The ops of one call of a kernel.
pub(super) struct Fused {
    pub ops: Vec<Op>,
    /// How many of them come before the main one.
    terms: usize,
    /// The bias whose gradient is the sum of the rows that the main op stores.
    pub bias: Option<Weight>,
}

impl Fused {
    /// The main op.
    pub fn op(&self) -> &Op {
        &self.ops[self.terms]
    }

    /// Plain dense products, each the addend of the next and the last that of the main op.
    pub fn earlier_terms(&self) -> &[Op] {
        &self.ops[..self.terms]
    }
}

/// Cuts up a stage, given how often all stages use each buffer. A product with a weight that
/// `is_deferred` runs alone.
pub(super) fn fuse(
    mut stage: &[Op],
    uses: &[usize],
    is_deferred: impl Fn(Weight) -> bool,
) -> Vec<Fused> {
    let mut calls = Vec::new();
    while !stage.is_empty() {
        let joins = |&last: &usize| is_next_term(&stage[..last], &stage[last], uses, &is_deferred);
        let terms = (1..stage.len()).take(MOST_EARLIER_TERMS).take_while(joins).count();
        let op = &stage[terms];
        let bias = stage.get(terms + 1).and_then(|next| bias_summed_by(op, next, &is_deferred));
        let (ops, rest) = stage.split_at(terms + 1 + usize::from(bias.is_some()));
        calls.push(Fused { ops: ops.to_vec(), terms, bias });
        stage = rest;
    }
    calls
}

/// Whether `op` adds a dense product to the sum of `terms`, and nothing else needs that sum.
fn is_next_term(
    terms: &[Op],
    op: &Op,
    uses: &[usize],
    is_deferred: impl Fn(Weight) -> bool,
) -> bool {
    let dense = |op: &Op| match *op {
        Op::Map { source: Source::Product { weight, window: None, .. }, epilogue, output } => {
            (!is_deferred(weight)).then_some((epilogue, output))
        }
        _ => None,
    };
    let (Some((earlier, sum)), Some((epilogue, output))) =
        (terms.last().and_then(dense), dense(op))
    else {
        return false;
    };
    earlier == Epilogue { addend: earlier.addend, ..Epilogue::default() }
        && epilogue.addend == Some(Addend { buffer: sum, scale: 1.0 })
        && terms.iter().flat_map(Op::buffers).all(|used| used != output)
        && uses[sum.id] == 2
}

fn bias_summed_by(op: &Op, next: &Op, is_deferred: impl Fn(Weight) -> bool) -> Option<Weight> {
    let (Op::Map { source, output, .. }, Op::BiasGradient { gradient, bias }) = (*op, *next) else {
        return None;
    };
    let can_sum = match source {
        Source::Product { weight, .. } => !is_deferred(weight),
        _ => matches!(source, Source::RepeatRow { .. }),
    };
    (can_sum && gradient == output).then_some(bias)
}
