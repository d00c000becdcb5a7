//! Finds neighbouring ops that one kernel can run, so that values between them stay in registers.

use crate::plan::ops::{Addend, Finish, Op, Source, Weight};

/// The most dense products that are summed before the last one of a kernel.
pub(super) const MOST_EARLIER_TERMS: usize = 7;

/// The ops of one call of a kernel.
pub(super) struct Fused<'a> {
    pub ops: &'a [Op],
    /// Plain dense products, each the addend of the next and the last that of `op`.
    pub earlier_terms: &'a [Op],
    pub op: &'a Op,
    /// The bias whose gradient is the sum of the rows that `op` stores.
    pub bias: Option<Weight>,
}

/// Cuts up a stage, given how often all stages use each buffer. A product with a weight that
/// `is_heavy` runs alone.
pub(super) fn fuse<'a>(
    mut stage: &'a [Op],
    uses: &[usize],
    is_heavy: impl Fn(Weight) -> bool,
) -> Vec<Fused<'a>> {
    let mut calls = Vec::new();
    while !stage.is_empty() {
        let joins = |&last: &usize| is_next_term(&stage[..last], &stage[last], uses, &is_heavy);
        let terms = (1..stage.len()).take(MOST_EARLIER_TERMS).take_while(joins).count();
        let op = &stage[terms];
        let bias = stage.get(terms + 1).and_then(|next| bias_summed_by(op, next, &is_heavy));
        let (ops, rest) = stage.split_at(terms + 1 + usize::from(bias.is_some()));
        calls.push(Fused { ops, earlier_terms: &ops[..terms], op, bias });
        stage = rest;
    }
    calls
}

/// Whether `op` adds a dense product to the sum of `terms`, and nothing else needs that sum.
fn is_next_term(terms: &[Op], op: &Op, uses: &[usize], is_heavy: impl Fn(Weight) -> bool) -> bool {
    let dense = |op: &Op| match *op {
        Op::Map { source: Source::Product { weight, window: None, .. }, finish, output } => {
            (!is_heavy(weight)).then_some((finish, output))
        }
        _ => None,
    };
    let (Some((earlier, sum)), Some((finish, output))) = (terms.last().and_then(dense), dense(op))
    else {
        return false;
    };
    earlier == Finish { addend: earlier.addend, ..Finish::default() }
        && finish.addend == Some(Addend { buffer: sum, scale: 1.0 })
        && terms.iter().flat_map(Op::buffers).all(|used| used != output)
        && uses[sum.id] == 2
}

fn bias_summed_by(op: &Op, next: &Op, is_heavy: impl Fn(Weight) -> bool) -> Option<Weight> {
    let (Op::Map { source, output, .. }, Op::BiasGradient { gradient, bias }) = (*op, *next) else {
        return None;
    };
    let can_sum = match source {
        Source::Product { weight, .. } => !is_heavy(weight),
        _ => matches!(source, Source::RepeatRow { .. }),
    };
    (can_sum && gradient == output).then_some(bias)
}
