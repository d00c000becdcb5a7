use std::io::Write;
use std::path::Path;

use monograph::Result;
use monograph::io::{self, ArrayReader, ArrayWriter, AtomicFile, Npz, NpzWriter};
use proptest::prelude::*;

use super::{assert_refused, file, seeded};

/// A `.npy` file as its specification lays it out.
pub fn npy(dtype: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let shape: String = shape.iter().map(|side| format!("{side}, ")).collect();
    let order = if fortran { "True" } else { "False" };
    let header =
        format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    with_header(1, &header, data)
}

fn with_header(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length = &(header.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat()
}

fn streamed(path: &Path, sample_values: usize) -> Result<Vec<f32>> {
    let mut values = Vec::new();
    ArrayReader::open(path, "x")?.for_each_chunk(sample_values, |chunk| {
        assert!(chunk.len().is_multiple_of(sample_values));
        values.extend(chunk);
        Ok(())
    })?;
    Ok(values)
}

fn encode(value: i8, dtype: &str, big_endian: bool) -> Vec<u8> {
    let mut bytes = match dtype {
        "f2" => npyz::half::f16::from(value).to_le_bytes().to_vec(),
        "f4" => f32::from(value).to_le_bytes().to_vec(),
        "f8" => f64::from(value).to_le_bytes().to_vec(),
        _ => i64::from(value).to_le_bytes()[..dtype[1..].parse().unwrap()].to_vec(),
    };
    if big_endian {
        bytes.reverse();
    }
    bytes
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_dtype_byte_order_and_layout_gives_the_same_values(
        dtype in prop::sample::select(vec!["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]),
        big_endian: bool,
        fortran: bool,
        [a, b, c] in prop::array::uniform3(1..5usize),
        raw in prop::collection::vec(any::<i8>(), 64),
    ) {
        let mask = match &dtype[..1] { "b" => 1, "u" => 127, _ => -1 };
        let values: Vec<_> = raw[..a * b * c].iter().map(|value| value & mask).collect();
        let place = |n: usize| if fortran { (n % a * b + n / a % b) * c + n / (a * b) } else { n };
        let data: Vec<_> = (0..values.len()).flat_map(|n| encode(values[place(n)], dtype, big_endian)).collect();
        let dtype = format!("{}{dtype}", if big_endian { '>' } else { '<' });
        let file = file(npy(&dtype, fortran, &[a, b, c], &data));

        let expected: Vec<_> = values.into_iter().map(f32::from).collect();
        let array = io::read_array::<f32>(file.path(), "x").unwrap();
        prop_assert_eq!((&array.shape[..], &array.values), (&[a, b, c][..], &expected));
        prop_assert_eq!(&streamed(file.path(), b * c).unwrap(), &expected);
        prop_assert_eq!(&streamed(file.path(), a * b * c).unwrap(), &expected);
    }
}

#[test]
fn a_fortran_file_streams_across_chunks() {
    let (samples, value) =
        (1_500_000, |sample: usize, node: usize| ((sample + 7 * node) % 101) as u8);
    let data: Vec<_> = (0..3 * samples).map(|n| value(n % samples, n / samples)).collect();
    let values = streamed(file(npy("|u1", true, &[samples, 3], &data)).path(), 3).unwrap();
    assert!(values.into_iter().eq((0..3 * samples).map(|n| f32::from(value(n / 3, n % 3)))));
}

#[test]
fn a_wide_fortran_array_is_transposed_in_several_panels() {
    let ([a, b, c], value) = ([5, 300, 401], |place: usize| (place % 251) as u8);
    let stored = (0..a * b * c).map(|n| value((n % a * b + n / a % b) * c + n / (a * b)));
    let file = file(npy("|u1", true, &[a, b, c], &stored.collect::<Vec<_>>()));
    let values = io::read_array::<f32>(file.path(), "x").unwrap().values;
    assert!(values.into_iter().eq((0..a * b * c).map(|place| f32::from(value(place)))));
}

#[test]
fn every_header_that_numpy_reads_is_read() {
    let data = [1.5f32, -2.0].map(f32::to_ne_bytes).concat();
    let cases = [
        (1, "{'descr': '=f4', 'fortran_order': False, 'shape': (1L, 2L), }"),
        (1, "{\"shape\":(1,2),\"descr\":\"f4\",\"fortran_order\":True}   \n"),
        (2, "{'fortran_order': False, 'descr': 'float32', 'shape': (1, 2)}\n"),
        (3, "{'descr': '|f', 'fortran_order': False, 'shape': (1, 2,)}\n"),
    ];
    for (version, header) in cases {
        let array = io::read_array(file(with_header(version, header, &data)).path(), "x");
        assert_eq!(array.unwrap(), io::Array::new(&[1, 2], vec![1.5, -2.0]), "{header}");
    }
    let flags = io::read_array::<f32>(file(npy("?", false, &[3], &[0, 1, 255])).path(), "x");
    assert_eq!(flags.unwrap().values, [0.0, 1.0, 1.0]);
}

#[test]
fn strings_and_numbers_become_categories() {
    let text: Vec<_> = "CuW\0AgCu".chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
    let words = io::read_categories(file(npy("<U2", false, &[4], &text)).path(), "x").unwrap();
    assert_eq!(
        (words.labels.join(" "), words.codes.values),
        ("Ag Cu W".into(), vec![1.0, 2.0, 0.0, 1.0])
    );
    let numbers =
        io::read_categories(file(npy("|u1", false, &[3], &[79, 9, 79])).path(), "x").unwrap();
    assert_eq!(
        (numbers.labels.join(" "), numbers.codes.values),
        ("9 79".into(), vec![1.0, 0.0, 1.0])
    );
}

#[test]
fn bad_arrays_are_refused_with_the_cause() {
    let floats = |values: &[f64]| bytemuck::cast_slice(values).to_vec();
    let cases = [
        (npy("<f4", false, &[1_000_000_000_000], &[0; 8]), "truncated"),
        (npy("<f4", false, &[3], &[0; 11]), "truncated"),
        (npy("<f4", false, &[3], &[])[..30].to_vec(), "truncated"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "damaged"),
        (npy("<f4", false, &[1 << 40, 1 << 40], &[0; 8]), "truncated"),
        (npy("<f4", true, &[0, 1 << 40, 1 << 40], &[]), "truncated"),
        (with_header(4, "{}", &[]), "version"),
        (with_header(1, "{'descr': '<f4', 'shape': ()}", &[0; 4]), "`fortran_order`"),
        (
            with_header(1, "{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", &[]),
            "`shape`",
        ),
        (with_header(1, "{'descr': [('a', '<f4')], 'shape': ()}", &[0; 4]), "structured"),
        (npy("|O", false, &[1], &[0; 8]), "dtype `|O`"),
        (npy("<c8", false, &[1], &[0; 8]), "dtype `<c8`"),
        (npy("|S2", false, &[1], b"Cu"), "holds text"),
        (npy("<f8", false, &[2, 2], &floats(&[0.0, 1.0, f64::NAN, 3.0])), "[1, 0] is NaN"),
        (npy("<f8", false, &[1], &floats(&[1e300])), "too large for float32"),
        (b"PK\x03\x04 and no more".to_vec(), "truncated"),
    ];
    for (content, cause) in cases {
        let file = file(content);
        assert_refused(io::read_array::<f32>(file.path(), "x"), cause);
        assert_refused(streamed(file.path(), 1), cause);
    }
}

#[test]
fn an_npz_file_keeps_float64_and_notices_damage() {
    let (file, energies) = (file(""), [-1281.000000001, -1277.6]);
    let mut writer = NpzWriter::create(file.path()).unwrap();
    writer.add("x", &[2, 2], [1i8, -1, -1, 1]).unwrap();
    writer.add("y", &[2], energies).unwrap();
    writer.finish().unwrap();
    assert_eq!(io::read_array::<f64>(file.path(), "y").unwrap().values, energies);
    assert_eq!(streamed(file.path(), 2).unwrap(), [1.0, -1.0, -1.0, 1.0]);
    assert_refused(Npz::open(file.path()).unwrap().read::<f32>("z"), "no array `z`, only x, y");

    let mut bytes = std::fs::read(&file).unwrap();
    let place = bytes.windows(8).position(|bytes| bytes == energies[0].to_ne_bytes()).unwrap();
    bytes[place] ^= 1;
    std::fs::write(&file, bytes).unwrap();
    assert_refused(io::read_array::<f64>(file.path(), "y"), "damaged");
}

#[test]
fn arrays_written_in_chunks_read_back() {
    let (folder, values) = (tempfile::tempdir().unwrap(), [0.1, -2.0, 1e-9, 4.0, 5.5, 6e20]);
    for name in ["a.npy", "a.csv"] {
        let path = folder.path().join(name);
        let mut writer = ArrayWriter::<f64>::create(&path, &[2, 3]).unwrap();
        values.chunks(4).for_each(|chunk| writer.write(chunk).unwrap());
        writer.finish().unwrap();
        let array = io::read_array::<f64>(&path, "x").unwrap();
        assert_eq!((array.shape, array.values), (vec![2, 3], values.to_vec()));
    }
}

#[test]
fn an_unfinished_write_leaves_the_earlier_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let (path, plain) = (folder.path().join("a.npy"), folder.path().join("plain"));
    io::write_atomically(&path, "earlier").unwrap();
    AtomicFile::create(&path).unwrap().write_all(b"later").unwrap();
    assert_refused(ArrayWriter::<f32>::create(&path, &[2]).unwrap().finish(), "0 values");
    assert_eq!(std::fs::read(&path).unwrap(), b"earlier");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert_refused(io::write_atomically(folder.path(), ""), "a folder");

    std::fs::write(&plain, "").unwrap();
    assert_eq!(path.metadata().unwrap().permissions(), plain.metadata().unwrap().permissions());
}
