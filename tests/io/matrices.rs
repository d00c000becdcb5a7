use monograph::Result;
use monograph::io::{self, GraphOptions};
use proptest::prelude::*;
use zip::write::SimpleFileOptions;

use super::arrays::npy;
use super::{assert_refused, dense, file, name, seeded};

fn read(content: impl AsRef<[u8]>) -> Result<Vec<Vec<f64>>> {
    let read = io::read_matrix(name(file(content).path()), &GraphOptions::default());
    read.map(|(matrix, _)| dense(&matrix))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_matrix_market_form_gives_its_matrix(
        (symmetry, mirror) in prop::sample::select(vec![("general", 0.0), ("symmetric", 1.0), ("skew-symmetric", -1.0)]),
        form in prop::sample::select(vec!["coordinate real", "coordinate integer", "coordinate pattern", "array real"]),
        (rows, columns) in (1..7usize, 1..7usize),
        entries in prop::collection::vec((0..7usize, 0..7usize, -9..9i32), 0..30),
        end in prop::sample::select(vec!["\n", "\r\n", " \n\n"]),
    ) {
        let columns = if mirror == 0.0 { columns } else { rows };
        let is_stored = |i: usize, j: usize| mirror == 0.0 || i > j || (i == j && mirror > 0.0);
        let (mut expected, mut lines) = (vec![vec![0.0; columns]; rows], Vec::new());
        for (i, j, value) in entries.into_iter().filter(|&(i, j, _)| i < rows && j < columns && is_stored(i, j)) {
            let (value, written) = if form.ends_with("pattern") { (1, String::new()) } else { (value, value.to_string()) };
            lines.push(format!("{} {} {written}", i + 1, j + 1));
            expected[i][j] += f64::from(value);
            if mirror != 0.0 && i != j {
                expected[j][i] += mirror * f64::from(value);
            }
        }
        let mut size = format!("{rows} {columns} {}", lines.len());
        if form.starts_with("array") {
            let places = (0..columns).flat_map(|j| (0..rows).map(move |i| (i, j)));
            lines = places.filter(|&(i, j)| is_stored(i, j)).map(|(i, j)| format!("{:e}", expected[i][j])).collect();
            size = format!("{rows} {columns}");
        }
        let text = format!("%%MatrixMarket matrix {form} {symmetry}{end}% note{end}{size}{end}{}", lines.join(end));
        prop_assert_eq!(read(text).unwrap(), expected);
    }
}

#[test]
fn triangles_are_mirrored_and_the_diagonal_is_not() {
    let symmetric = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 2\n2 1 3\n";
    assert_eq!(read(symmetric).unwrap(), [[2.0, 3.0], [3.0, 0.0]]);
    let skew = "%%matrixMarket MATRIX Coordinate Real Skew-Symmetric\n\n2 2 1\n\n2 1 3\n\n";
    assert_eq!(read(skew).unwrap(), [[0.0, -3.0], [3.0, 0.0]]);
}

#[test]
fn bad_matrix_market_files_are_refused_with_the_cause() {
    let cases = [
        ("real general\n2 2 1000000000000\n1 1 1\n", "past the limit"),
        ("real general\n1000000000000 2 1\n1 1 1\n", "past the limit"),
        ("real general\n2 2 1000000000\n1 1 1\n", "truncated"),
        ("real general\n2 2 2\n1 1 1\n", "truncated"),
        ("real general\n2 2 2\n1 1 1\n2 2", "line 4: `2 2` is truncated"),
        ("real general\n", "truncated"),
        ("real general\n2 2 1\n1 1 1\n2 2 1\n", "promises 1 entries, but 2"),
        ("real general\n2 2 1\n1 3 1\n", "line 3: column 3 is out of the range"),
        ("real general\n2 2 1\n0 1 1\n", "line 3: row 0 is out of the range"),
        ("real general\n1 1 2\n1 1 1e308\n1 1 1e308\n", "more than float64"),
        ("real symmetric\n2 2 2\n2 1 1\n1 2 1\n", "count them twice"),
        ("real symmetric\n2 3 0\n", "cannot be 2 × 3"),
        ("real skew-symmetric\n2 2 1\n1 1 1\n", "no diagonal"),
        ("complex general\n1 1 1\n1 1 1 0\n", "`complex`"),
    ];
    for (text, cause) in cases {
        assert_refused(read(format!("%%MatrixMarket matrix coordinate {text}")), cause);
    }
}

#[test]
fn a_long_file_with_odd_lines_keeps_its_entries_and_line_numbers() {
    let rows = 300_000;
    let line = |row: usize| match row % 1000 {
        0 => format!("% note\n+{row} 1.0 {row}.5D0\n"),
        _ => format!("  {row}\t1 {row}.5\r\n"),
    };
    let banner = format!("%%MatrixMarket matrix coordinate real general\n{rows} 1 {rows}\n");
    let text = banner + &(1..=rows).map(line).collect::<String>();
    let expected = (1..=rows).map(|row| row as f64 + 0.5);
    assert!(read(&text).unwrap().into_iter().flatten().eq(expected));
    assert_refused(read(text.replace(" 299001\t1", " 299001\t2")), "line 299302: column 2");
}

#[test]
fn a_square_array_is_a_dense_matrix() {
    assert_eq!(read(npy("|u1", true, &[2, 2], &[1, 0, 2, 3])).unwrap(), [[1.0, 2.0], [0.0, 3.0]]);
}

/// The arrays of a 2 × 4 matrix as `scipy.sparse.save_npz` stores them.
fn scipy(format: &str, arrays: &[(&str, &[usize], &[i8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let mut add = |name: &str, content: Vec<u8>| {
        archive.start_file(format!("{name}.npy"), SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, &content).unwrap();
    };
    add("format", npy("|S3", false, &[], format.as_bytes()));
    add("shape", npy("|i1", false, &[2], &[2, 4]));
    for (name, shape, values) in arrays {
        add(name, npy("|i1", false, shape, bytemuck::cast_slice(values)));
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn every_scipy_format_gives_its_matrix() {
    let csr = |indices, indptr| {
        scipy(
            "csr",
            &[("data", &[3], &[1, 2, 3]), ("indices", &[3], indices), ("indptr", &[3], indptr)],
        )
    };
    let files = [
        csr(&[0, 3, 0], &[0, 2, 3]),
        // Unsorted, with a repeat, a zero, and room that is not used.
        scipy(
            "csr",
            &[
                ("data", &[6], &[2, 1, 4, 0, -1, 9]),
                ("indices", &[6], &[3, 0, 0, 1, 0, 2]),
                ("indptr", &[3], &[0, 2, 5]),
            ],
        ),
        scipy(
            "csc",
            &[
                ("data", &[3], &[1, 3, 2]),
                ("indices", &[3], &[0, 1, 0]),
                ("indptr", &[5], &[0, 2, 2, 2, 3]),
            ],
        ),
        scipy(
            "coo",
            &[("data", &[3], &[3, 1, 2]), ("row", &[3], &[1, 0, 0]), ("col", &[3], &[0, 0, 3])],
        ),
        scipy("coo", &[("data", &[3], &[3, 1, 2]), ("coords", &[2, 3], &[1, 0, 0, 0, 0, 3])]),
        scipy(
            "bsr",
            &[
                ("data", &[2, 2, 2], &[1, 0, 3, 0, 0, 2, 0, 0]),
                ("indices", &[2], &[0, 1]),
                ("indptr", &[2], &[0, 2]),
            ],
        ),
        scipy(
            "dia",
            &[
                ("data", &[3, 4], &[3, 9, 9, 9, 1, 0, 9, 9, 9, 9, 9, 2]),
                ("offsets", &[3], &[-1, 0, 3]),
            ],
        ),
    ];
    for content in files {
        assert_eq!(read(content).unwrap(), [[1.0, 0.0, 0.0, 2.0], [3.0, 0.0, 0.0, 0.0]]);
    }
    assert_refused(read(csr(&[0, 4, 0], &[0, 2, 3])), "`indices`: it holds 4");
    assert_refused(read(csr(&[0, 3, 0], &[0, 3, 2])), "ascend");
}
