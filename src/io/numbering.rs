//! Names that only number the rows or the columns of a table.

/// The places of names in the order of their numbers, if they are each number from 0 or from 1 once.
pub(crate) fn numbered_order(names: &[impl AsRef<str>]) -> Option<Vec<usize>> {
    let numbers = names.iter().map(|name| name.as_ref().parse().ok());
    let numbers: Vec<usize> = numbers.collect::<Option<_>>()?;
    let mut places = Vec::from_iter(0..numbers.len());
    places.sort_unstable_by_key(|&place| numbers[place]);
    let first = numbers[*places.first()?].min(1);
    places.iter().zip(first..).all(|(&place, number)| numbers[place] == number).then_some(places)
}

/// Whether names are such numbers, in another order.
pub(crate) fn are_shuffled(names: &[String]) -> bool {
    numbered_order(names).is_some_and(|places| !places.is_sorted())
}
