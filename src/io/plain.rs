//! Lines that hold plain numbers and nothing else, which is nearly all of a large file. They are
//! read in one pass over their bytes. Any other line is left to be split into cells.

use super::cells::Separator;

/// Sets `numbers` to those of the text's first line, and returns its length with its end.
#[inline]
pub(super) fn line(text: &[u8], separator: Separator, numbers: &mut Vec<f64>) -> Option<usize> {
    let mark = if let Separator::Byte(mark) = separator { mark } else { b' ' };
    let is_blank = |byte: u8| byte == b' ' || byte == b'\t' && mark != b'\t';
    let skip_blanks = |at: usize| at + text[at..].iter().take_while(|&&b| is_blank(b)).count();
    numbers.clear();
    let mut at = 0;
    loop {
        let Some((value, length)) = number(&text[at..]) else {
            match *text.get(at)? {
                b'\n' | b'\r' => return Some(at + 1),
                byte if is_blank(byte) => at = skip_blanks(at),
                _ => return None,
            }
            continue;
        };
        numbers.push(value);
        let end = at + length;
        at = match *text.get(end)? {
            byte if byte == mark => end + 1,
            b'\n' | b'\r' => return Some(end + 1),
            byte if !is_blank(byte) => return None,
            _ => match (skip_blanks(end), separator) {
                (next, Separator::Blanks) => next,
                (next, _) if text.get(next) == Some(&mark) => next + 1,
                (next, _) => return matches!(text.get(next)?, b'\n' | b'\r').then_some(next + 1),
            },
        };
    }
}

/// The finite number that the text starts with, and its length. Signs are seldom predictable, so
/// nothing branches on them.
#[inline(always)]
fn number(text: &[u8]) -> Option<(f64, usize)> {
    let sign = usize::from(*text.first()? == b'-');
    let word = text[sign..].first_chunk::<8>()?;
    let (whole, digits) = leading_digits(word)?;
    let (size, length) = match word.get(digits) {
        Some(..=b',' | b';') => (f64::from(whole), digits),
        _ => fast_float2::parse_partial::<f64, _>(&text[sign..]).ok()?,
    };
    let value = f64::from_bits(size.to_bits() | (sign as u64) << 63);
    value.is_finite().then_some((value, sign + length))
}

/// The value of the digits that eight bytes start with, and how many there are, if any.
#[inline(always)]
fn leading_digits(word: &[u8; 8]) -> Option<(u32, usize)> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(*word) ^ (u64::from(b'0') * EACH);
    let past_nine = (digits | digits.wrapping_add(6 * EACH)) & (0xf0 * EACH);
    let count = past_nine.trailing_zeros() / 8;
    // With zeros in front there are eight digits. Neighbours join into pairs, fours, and the whole.
    let ones = digits.checked_shl(64 - 8 * count)?;
    let pairs = ones.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    Some(((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32, count as usize))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::io::text;

    const SEPARATORS: [Separator; 4] =
        [Separator::Blanks, Separator::Byte(b','), Separator::Byte(b';'), Separator::Byte(b'\t')];
    const PARTS: [&str; 24] = [
        "0", "7", "42", "1234567", "98765432", "-3", "-0", "0.1", "2.5e-3", "1E+400", " ", " ",
        ",", ",", ";", ";", "\t", "\t", "-", "+", ".", "e", "#", ":",
    ];

    proptest! {
        #![proptest_config(Config {
            cases: 20_000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_plain_line_has_the_numbers_of_its_cells(
            parts in prop::collection::vec(0..PARTS.len(), 0..7),
            separator in 0..SEPARATORS.len(),
        ) {
            let written: String = parts.into_iter().map(|part| PARTS[part]).collect();
            let (text, mut numbers) = (format!("{written}\n12345678"), Vec::new());
            if let Some(length) = line(text.as_bytes(), SEPARATORS[separator], &mut numbers) {
                let cells = SEPARATORS[separator].cells(&written).into_iter();
                let expected = cells.map(|cell| text::number(&cell, false).map(f64::to_bits));
                let bits: Vec<_> = numbers.into_iter().map(f64::to_bits).collect();
                prop_assert_eq!((length, Ok(bits)), (written.len() + 1, expected.collect()));
            }
        }
    }

    #[test]
    fn usual_lines_are_plain() {
        let lines = ["  12  -3\t4.5e1 \r", "12, -3 ,45,\n", "12;-3;45.\n", "12\t-3\t 45\n"];
        for (text, separator) in lines.into_iter().zip(SEPARATORS) {
            let mut numbers = Vec::new();
            let length = line(format!("{text}# the next").as_bytes(), separator, &mut numbers);
            assert_eq!((length, numbers), (Some(text.len()), vec![12.0, -3.0, 45.0]));
        }
    }
}
