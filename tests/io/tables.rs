use monograph::Result;
use monograph::io::{self, Array};
use proptest::prelude::*;

use super::{assert_refused, file, seeded};

fn read(text: &str) -> Result<Array<f64>> {
    io::read_array(file(text).path(), "x")
}

/// Lays rows out with a separator, line ends and quotes that `style` chooses.
pub fn write_table(rows: &[Vec<String>], style: usize) -> String {
    let separator = [",", ";", "\t", " ", ", ", "   "][style % 6];
    let end = ["\n", "\r\n", "\r", "\n\n", " \n"][style / 6 % 5];
    let quote = ["", "\""][style / 30 % 2];
    let line = |row: &Vec<String>| {
        row.iter().map(|cell| format!("{quote}{cell}{quote}")).collect::<Vec<_>>().join(separator)
    };
    let start = ["", "\u{feff}", "# a comment, 1 2\n"][style / 60 % 3];
    format!("{start}{}", rows.iter().map(line).collect::<Vec<_>>().join(end))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_layout_gives_the_same_numbers(
        (width, values) in (1..7usize, 1..90usize).prop_flat_map(|(width, rows)| {
            (Just(width), prop::collection::vec(prop_oneof![-1e6..1e6, Just(1.0), Just(-1.0)], width * rows))
        }),
        header: bool,
        style: usize,
    ) {
        let names: Vec<_> = (0..if header { width } else { 0 }).map(|column| format!("s{column}")).collect();
        let rows = values.chunks(width).map(|row| row.iter().map(f64::to_string).collect());
        let rows: Vec<_> = header.then(|| names.clone()).into_iter().chain(rows).collect();
        let shape = vec![values.len() / width, width];
        let expected = Array { shape, values, columns: names, rows: Vec::new(), storage: io::Storage::Table };
        prop_assert_eq!(read(&write_table(&rows, style)).unwrap(), expected);
    }

    #[test]
    fn a_damaged_cell_is_never_passed_over(
        row in 0..4usize,
        column in 0..3usize,
        damage in prop::sample::select(vec!["nan", "inf", "n/a", "#DIV/0!", "about 1", "1x", ""]),
        header: bool,
    ) {
        let mut rows = [["1", "-1", "0.5"]; 4];
        rows[row][column] = damage;
        let text: String = rows.iter().map(|row| row.join(",") + "\n").collect();
        let result = read(&format!("{}{text}", if header { "a,b,c\n" } else { "" }));
        prop_assert!(result.is_err(), "{:?}", result);
    }
}

#[test]
fn spreadsheets_and_data_frames_read_as_the_plain_table() {
    let cases = [
        "Samples of 3 May\n\na,b,c,d\n1,-1,1,0.5\n,,,\n-1,1,1,2\n",
        "Exported,2024-05-03\nRows,2\na,b,c,d\n-,-,-,eV\n1,-1,1,0.5,\n-1,1,1,2,\n",
        "sep=;\na;b;c;d\n1;−1;1;0,5\n-1;1;1;2\n",
        ",,,,\n,a,b,c,d\n,1,-1,1,0.5\n,-1,1,1,2\n",
        ",0,1,2,3\n0,1,-1,1,0.5\n1,-1,1,1,2\n",
        "0,1,2,3\n1,-1,1,0.5\n-1,1,1,2\n",
        "0,1,2,3\n1.0,-1.0,1.0,0.5\n-1.0,1.0,1.0,2.0\n",
        ",a,b,StructureID,c,d\n0,1,-1,7,1,0.5\n1,-1,1,7,1,2\n",
        "# id a b c d\n5 1 -1 1 0.5\n9 -1 1 1 2\n",
        "%%MatrixMarket matrix array real general\n2 4\n1\n-1\n-1\n1\n1\n1\n0.5\n2\n",
        "s3,s2,s1,s0\n0.5,1,-1,1\n2,1,1,-1\n",
        "a,b,c,d,note\n1,-1,1,0.5,checked\n-1,1,1,2\n",
        ",a,b,c,d\n0,1,-1,1,0.5\n0,-1,1,1,2\n",
        ",Unnamed: 0.1,Unnamed: 0,a,b,c,d\n0,5,5,1,-1,1,0.5\n1,3,3,-1,1,1,2\n",
        "structure_index,a,b,c,d\n17,1,-1,1,0.5\n3,-1,1,1,2\n",
        "id,a,b,c,d\n17,1,-1,1,0.5\n3,-1,1,1,2\n",
        "cell,a,b,c,d\nfirst,1,-1,1,0.5\nsecond,-1,1,1,2\n",
        "node,a,b,c,d\n2,-1,1,1,2\n1,1,-1,1,0.5\n",
        "  1.0D+00 -1.0D+00\t1 5e-1  # first\n -1 1 1 2\n",
    ];
    for text in cases {
        let array = read(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(array.shape, [2, 4], "{text}");
        assert_eq!(array.values, [1.0, -1.0, 1.0, 0.5, -1.0, 1.0, 1.0, 2.0], "{text}");
    }
}

#[test]
fn rows_keep_their_names() {
    for text in [
        "id,a\n\"x, y\",1\n z ,2\n",
        "a;id\n1;x, y\n2;z\n",
        "id;a\nx, y;1\nz;2\n",
        "id;node;a\n0;x, y;1\n1;z;2\n",
        "index;mp_id;a\n0;x, y;1\n1;z;2\n",
    ] {
        assert_eq!(read(text).unwrap().rows, ["x, y", "z"], "{text}");
    }
}

#[test]
fn doubtful_tables_are_refused_with_the_line() {
    let cases = [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\r\n1,2\r\n\r\n3,x\r\n4,5", "line 4: in column 2, `x` is not a number"),
        ("1,2,3\n4,5\n6,7,8\n", "line 2: it has 2 values"),
        ("energy\n-1281,25\n-1277,5\n", "decimal point"),
        ("a\tb\n1,234\t5\n", "thousands separator"),
        ("a;b\n1.234;5,5\n", "decimal point"),
        ("0,1,2,3,4\n5,6,7,8,9\n", "could be a header or a sample"),
        ("id,a\n0,1.5\n1,2.5\nTotal,4.0\n", "row `Total`"),
        ("id,a\n0,1.5\n1,2.5\nMean,2.0\nStd,0.5\n", "row `Mean`"),
        ("node,label\n0,1\n2,1\n", "node 1"),
        ("Cu,Ag\nAu,Cu\n", "holds text"),
        ("0,1,2\n1,-1,1\n1,1,-1\n", "could be a header or a sample"),
        ("name,a,b\nfirst,0.5\nsecond,1,2\nthird,3,4\n", "line 2: it has 2 values"),
        ("name,a,b\nfirst,,\nsecond,1,2\nthird,3,4\n", "line 2: it has 1 values"),
        ("energy,fold\n1.5,0\n2.5,1\n", "`fold` would not be obeyed"),
        ("energy,test_mask\n1.5,0\n2.5,1\n", "`test_mask` would not be obeyed"),
        ("1\0,\x002\0", "UTF-8"),
    ];
    cases.into_iter().for_each(|(text, cause)| assert_refused(read(text), cause));
}

#[test]
fn species_are_read_with_or_without_a_header() {
    for top in ["", "s0,s1,s2\n", "0,1,2\n", "Alloys\na,b,c\n"] {
        let file = file(format!("{top}Na,Na,Na\nAu, Cu,Ag\n"));
        let species = io::read_categories(file.path(), "x").unwrap();
        assert_eq!(species.labels, ["Ag", "Au", "Cu", "Na"], "{top}");
        assert_eq!(species.codes.values, [3.0, 3.0, 3.0, 1.0, 2.0, 0.0], "{top}");
    }
    assert_refused(io::read_categories(file("Cu,,Ag\nCu,Ag,Ag").path(), "x"), "line 1");
}

#[test]
fn a_long_table_keeps_its_order_and_line_numbers() {
    let text: String = (0..200_000).map(|row| format!("{row},0.5\r\n")).collect();
    assert!(read(&text).unwrap().values.into_iter().step_by(2).eq((0..200_000).map(f64::from)));
    assert_refused(read(&(text + "1,x")), "line 200001");
}

#[test]
fn species_keep_their_codes_throughout_a_long_table() {
    let text = ["Cu,Cu,Au\n".repeat(40_000), "Au,Ag,Cu\n".repeat(40_000)].concat();
    let species = io::read_categories(file(text).path(), "x").unwrap();
    assert_eq!(species.labels, ["Ag", "Au", "Cu"]);
    let expected = [[2.0, 2.0, 1.0].repeat(40_000), [1.0, 0.0, 2.0].repeat(40_000)].concat();
    assert!(species.codes.values == expected);
}

#[test]
fn targets_without_a_header_must_not_be_ambiguous() {
    let read = |text: &str| io::read_targets(file(text).path());
    assert_refused(read("0,-8.0\n1,-12.0\n2,4.5\n"), "could be an index");
    assert_refused(read("1 -8\n2 -12\n3 4\n"), "could be an index");
    assert_refused(read("4,25\n-7,75\n0,5\n"), "decimal comma");
    assert_refused(read("phase\nfm\nafm\n"), "holds text");
    assert_refused(read("frame,energy\n0,-8.0\n1,-12.0\n2,4.5\n"), "could be an index");
    assert_eq!(read("id,phase_id\n7,1\n8,0\n9,1\n").unwrap().values, [1.0, 0.0, 1.0]);
    assert_eq!(read("y1,y0\n5,2\n").unwrap().values, [5.0, 2.0]);
    for text in ["a,b\n4,25\n-7,75\n0,5\n", "4,25\n-7,-75\n0,5\n", "4,2.5\n7,7\n0,5\n"] {
        assert_eq!(read(text).unwrap().shape, [3, 2]);
    }
}

#[test]
fn a_first_sample_of_species_is_no_header() {
    let species = io::read_categories(file("Cu,Ag\nAu,Au\n").path(), "x").unwrap();
    assert_eq!(species.codes.shape, [2, 2]);
}

#[test]
fn what_was_left_unused_is_named() {
    let text = "Run 3 of May\n,mp_id,a,b,note\n-,-,eV,eV,-\n0,m1,1.5,2,ok\n1,m2,2.5,3,ok\n";
    let expected = [
        "line 1 (`Run 3 of May`)",
        "line 3 (`-,-,eV,eV,-`)",
        "column 1",
        "column `mp_id`, except to name the rows",
        "column `note`",
    ];
    assert_eq!(io::unused_parts(file(text).path(), "x"), expected);
    assert_eq!(io::unused_parts(file("a,b\n1,2\n").path(), "x"), [""; 0]);
}

#[test]
fn species_may_end_in_a_column_of_numbered_rows() {
    let file = file("a,b,structure_id\nCu,Au,7\nAu,Au,3\n");
    let codes = io::read_categories(file.path(), "x").unwrap().codes;
    assert_eq!(
        (codes.values, codes.rows),
        (vec![1.0, 0.0, 0.0, 0.0], vec!["7".into(), "3".into()])
    );
}

#[test]
fn words_that_lost_a_letter_are_not_taken_for_one() {
    let latin_1 = file(b"phase\nM\xfcller\nM\xf6ller\n");
    assert_refused(io::read_categories(latin_1.path(), "y"), "not UTF-8");
}
