//! Parsers of the numbers, ranges and named values that the samplers take.

type Parsed<T> = Result<T, &'static str>;

const MOST_STEPS: usize = 10_000;

/// A count, which may be written as 2e8.
pub fn count(text: &str) -> Parsed<u64> {
    number(text).filter(|&it| it >= 1.0).map(|it| it as u64).ok_or("expected a count of 1 or more")
}

/// One temperature, or a range.
pub fn temperatures(text: &str) -> Parsed<Vec<f64>> {
    let values = values(text).filter(|all| all.iter().all(|&it| it > 0.0));
    values.ok_or(
        "expected a positive number, or a first, a last and 2 to 10000 steps, as in 200:1000:17",
    )
}

pub fn share(text: &str) -> Parsed<(String, f64)> {
    named(text, |it| it.trim().parse().ok()).ok_or("expected a species and its share, as in Cu=0.5")
}

pub fn potential(text: &str) -> Parsed<(String, Vec<f64>)> {
    named(text, values).ok_or("expected a species and a value, as in Au=0.4, or a first, a last and 2 to 10000 steps, as in Au=0:1:21")
}

pub fn window(text: &str) -> Parsed<[f64; 2]> {
    let ends = text
        .split_once(',')
        .and_then(|(low, high)| Some([low.trim().parse().ok()?, high.trim().parse().ok()?]));
    ends.ok_or("expected two energies, as in -128,0")
}

pub fn supercell(text: &str) -> Parsed<[usize; 3]> {
    let sides =
        text.split(['x', 'X', '×', ',']).map(|side| side.trim().parse().ok().filter(|&it| it > 0));
    let sides = sides.collect::<Option<Vec<_>>>().and_then(|sides| sides.try_into().ok());
    sides.ok_or("expected three counts of 1 or more, as in 8x8x8")
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|it: &f64| it.is_finite())
}

fn named<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<(String, T)> {
    let (name, value) = text.rsplit_once('=')?;
    Some((name.trim().to_owned(), parse(value)?))
}

/// A number, or `first:last:steps` as NumPy's `linspace` has them.
fn values(text: &str) -> Option<Vec<f64>> {
    let [first, last, steps] = Vec::from_iter(text.split(':'))[..] else {
        return Some(vec![number(text)?]);
    };
    let (first, last) = (number(first)?, number(last)?);
    let steps = steps.trim().parse().ok().filter(|it| (2..=MOST_STEPS).contains(it))?;
    let value =
        |step: usize| (first * (steps - 1 - step) as f64 + last * step as f64) / (steps - 1) as f64;
    // Twelve digits keep 0.3 from becoming 0.30000000000000004.
    (0..steps).map(|step| number(&format!("{:.11e}", value(step)))).collect()
}
