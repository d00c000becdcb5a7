use std::collections::BTreeMap;

use monograph::io::{self, Edges, GraphOptions};
use monograph::{Graph, Result};
use proptest::prelude::*;

use super::arrays::npy;
use super::tables::write_table;
use super::{assert_refused, dense, file, name, seeded};

fn read_with(content: impl AsRef<[u8]>, options: GraphOptions) -> Result<Graph> {
    io::read_graph(name(file(content).path()), &options).map(|(graph, _)| graph)
}

fn read(content: impl AsRef<[u8]>) -> Result<Graph> {
    read_with(content, GraphOptions::default())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_convention_gives_the_same_graph(
        nodes in 3..12usize,
        extra in prop::collection::vec((0..12usize, 0..12usize, 0.1..9.0), 0..40),
        base in 0..2usize,
        both_directions: bool,
        top in 0..3,
        style: usize,
    ) {
        let chain = (1..nodes).map(|node| (node - 1, node, -1.5));
        let bonds: BTreeMap<_, _> = (extra.into_iter().chain(chain))
            .map(|(i, j, weight)| (((i % nodes).min(j % nodes), (i % nodes).max(j % nodes)), weight))
            .collect();
        let (mut rows, mut expected) = (Vec::new(), vec![vec![0.0; nodes]; nodes]);
        for (&(i, j), &weight) in &bonds {
            (expected[i][j], expected[j][i]) = (weight, weight);
            for (i, j) in [(j, i), (i, j)].into_iter().take(1 + usize::from(both_directions && i != j)) {
                rows.push(vec![(i + base).to_string(), (j + base).to_string(), weight.to_string()]);
            }
        }
        match top {
            0 => rows.insert(0, vec![nodes.to_string(), rows.len().to_string()]),
            1 => rows.insert(0, ["i", "j", "J"].map(String::from).to_vec()),
            _ => {}
        }
        prop_assert_eq!(dense(read(write_table(&rows, style)).unwrap().adjacency()), expected);
    }
}

#[test]
fn other_tools_lists_read_as_the_plain_one() {
    let weighted = [
        "#\n1 2 2\n2 3 -1\n",
        "3\n0 1 2\n1 2 -1\n",
        "3 3 4\n1 2 2\n2 1 2\n2 3 -1\n3 2 -1\n",
        "3 2\n1\t2\t2\n2\t3\t-1\n",
        "3 2\n1 2 2\n2 1 2\n2 3 -1\n3 2 -1\n",
        "0 1 {'weight': 2}\n1 2 {'weight': -1}\n",
        "Weight;Note;Target;Source\n2,0;first;1;0\n-1,0;;2;1\n",
        ",i,j,w\n0,0,1,2\n1,1,2,-1\n",
        "Couplings of run 3\n\na,b,c\n0.0,1.0,2\n1e0,2e0,-1\n",
    ];
    for text in weighted {
        let graph = read(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        let expected = [[0.0, 2.0, 0.0], [2.0, 0.0, -1.0], [0.0, -1.0, 0.0]];
        assert_eq!(dense(graph.adjacency()), expected, "{text}");
    }
    let unweighted = [
        b"0 1 {}\n1 2 {}\n2 3 {}\n".to_vec(),
        b"# FromNodeId\tToNodeId\n0\t1\n1\t2\n2\t3\n".to_vec(),
        b"3 4\n1 2\n2 3\n".to_vec(),
        npy("|u1", false, &[3, 2], &[0, 1, 1, 2, 2, 3]),
        npy("|u1", false, &[2, 3], &[0, 1, 2, 1, 2, 3]),
    ];
    for content in unweighted {
        assert_eq!(
            read(content).unwrap().adjacency(),
            "grid:4".parse::<Graph>().unwrap().adjacency()
        );
    }
}

#[test]
fn a_shell_column_gives_types_and_no_weights() {
    for text in ["i,j,shell\n0,1,10\n1,2,9\n0,2,9.0\n", "# i j Type\n0 1 10\n1 2 9\n0 2 9\n"] {
        let graph = read(text).unwrap();
        let types =
            graph.edge_types().iter().map(|edges| (&*edges.label, edges.adjacency.nonzeros()));
        assert_eq!(types.collect::<Vec<_>>(), [("9", 4), ("10", 2)]);
        assert_eq!(graph.adjacency().values(), [1.0; 6]);
    }
}

#[test]
fn an_ambiguous_list_names_the_flag_that_settles_it() {
    let with = |change: fn(&mut GraphOptions)| {
        let mut options = GraphOptions::default();
        change(&mut options);
        options
    };
    let cases = [
        ("3 1\n1 2 5\n", "--index-base", with(|o| o.index_base = Some(0)), (3, vec![5.0; 2])),
        ("0 1 5\n0 1 5\n", "--edges", with(|o| o.edges = Some(Edges::Summed)), (2, vec![10.0; 2])),
        (
            "0 1 5\n1 0 6\n",
            "--edges",
            with(|o| o.edges = Some(Edges::Directed)),
            (2, vec![5.0, 6.0]),
        ),
        (
            "0 1\n1 0\n1 2\n",
            "--edges",
            with(|o| o.edges = Some(Edges::Undirected)),
            (3, vec![1.0; 4]),
        ),
        ("3 2\n1 2\n1 3\n", "--count-line", with(|o| o.count_line = Some(true)), (3, vec![1.0; 4])),
        (
            "3 2\n1 2\n1 3\n",
            "--count-line",
            with(|o| o.count_line = Some(false)),
            (3, vec![1.0; 6]),
        ),
        (
            "i,j,distance\n0,1,2.5\n",
            "--weight-column",
            with(|o| o.weight_column = Some("none".into())),
            (2, vec![1.0; 2]),
        ),
        (
            "0 1 7 8\n",
            "--weight-column",
            with(|o| o.weight_column = Some("4".into())),
            (2, vec![8.0; 2]),
        ),
        ("i,j\n", "--nodes", with(|o| o.nodes = Some(4)), (4, vec![])),
    ];
    for (text, flag, options, expected) in cases {
        assert_refused(read(text), flag);
        let graph = read_with(text, options).unwrap();
        assert_eq!((graph.nodes(), graph.adjacency().values().to_vec()), expected, "{text}");
    }
}

#[test]
fn bad_lists_are_refused_with_the_cause() {
    let cases = [
        ("3 1000000000000\n1 2 1\n2 3 1\n", "truncated"),
        ("3 1000000000000\n1 2\n2 3\n", "truncated"),
        ("1000000000000 1\n0 1 1\n", "past the limit"),
        ("1 2 1\n2 3 1\n3 4", "line 3: `3 4` is truncated"),
        ("3 2\n1 2 1\n2 4 1\n", "line 3: node 4 is out of range"),
        ("0 1\n1 30000000\n", "line 2: node 30000000 is out of range"),
        ("0 1\n1 4294967296\n", "line 2: node 4294967296 is out of range"),
        ("0 1\n# note\n1 2\n\n0 1\n", "edge 0 1 (line 1) is listed again on line 5"),
        ("0 1\n1 0\n1 2\n3 2\n", "edge 0 1 (line 1) is listed in both directions, but edge 1 2"),
        ("3 2\n0 1 5\n1 0 6\n", "edge 0 1 (line 2) has weight 5, but edge 1 0 (line 3) has 6"),
        ("0 1\n1 -2\n", "line 2: `-2` is not a whole number"),
        ("0 1 nan\n1 2 1\n", "line 1: `nan` is not a finite number"),
        ("Ann,Bo\nBo,Cy\n", "nodes must be numbers"),
    ];
    cases.into_iter().for_each(|(text, cause)| assert_refused(read(text), cause));
    assert_refused(io::read_graph("tours:8x8", &GraphOptions::default()), "kinds of lattice");
}

#[test]
fn a_directed_edge_is_in_the_row_of_its_target() {
    let entries = |content: &[u8]| -> Vec<_> {
        let options = GraphOptions { edges: Some(Edges::Directed), ..GraphOptions::default() };
        read_with(content, options).unwrap().adjacency().entries().map(|it| (it.0, it.1)).collect()
    };
    let edge_index = npy("|u1", false, &[2, 3], &[0, 1, 2, 1, 2, 3]);
    for content in
        [b"source,target\n0,1\n1,2\n2,3\n", &b"to,from\n1,0\n2,1\n3,2\n"[..], &edge_index]
    {
        assert_eq!(entries(content), [(1, 0), (2, 1), (3, 2)]);
    }
    assert_eq!(entries(b"0 1\n1 2\n2 3\n"), [(0, 1), (1, 2), (2, 3)]);
}
