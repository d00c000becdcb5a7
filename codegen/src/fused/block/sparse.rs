//! Declares the sparse matrices of a kernel, each in the form that its ops ask for.

use std::collections::BTreeMap;

use monograph_plan::graph::Csr;

use crate::stencil::Stencil;
use crate::supports::{Rows, SparseLayout, Supports, Values, index_bytes};

/// Past this, the indices of a patch would crowd the registers.
const MOST_DEGREE: usize = 9;

pub(super) struct SparseMatrices<'a> {
    matrices: &'a [Csr],
    pub supports: Supports,
    /// By name.
    pub declarations: BTreeMap<String, String>,
}

impl<'a> SparseMatrices<'a> {
    pub fn new(matrices: &'a [Csr]) -> Self {
        Self { matrices, supports: Supports::narrow(matrices), declarations: BTreeMap::new() }
    }

    /// The name of a matrix in compressed rows.
    pub fn rows(&mut self, id: usize) -> String {
        let (name, layout) = (format!("s{id}"), &self.supports.layouts[id]);
        self.declarations.insert(name.clone(), compressed_rows(&name, layout));
        name
    }

    /// The name and the height of each level of a matrix's segments.
    pub fn segments(&mut self, id: usize) -> Vec<(String, usize)> {
        let declare = |(level, layout): (usize, &SparseLayout)| {
            let name = format!("s{id}_segments{level}");
            self.declarations.insert(name.clone(), compressed_rows(&name, layout));
            (name, layout.height)
        };
        self.supports.layouts[id].segments.iter().enumerate().map(declare).collect()
    }

    /// The name of a matrix as a stencil with patches of `size` rows, if it is one.
    pub fn stencil(&mut self, id: usize, size: usize, is_kept: bool) -> Option<String> {
        let (name, matrix) = (format!("s{id}_by{size}"), &self.matrices[id]);
        let SparseLayout {
            values: Values::Uniform(scale), rows: Rows::Degree(..=MOST_DEGREE), ..
        } = self.supports.layouts[id]
        else {
            return None;
        };
        if !self.declarations.contains_key(&name) {
            let Stencil { readers, patches } = Stencil::find(matrix, size)?;
            let (bytes, table) =
                (index_bytes(matrix.rows().max(matrix.columns())), self.supports.words.len());
            if bytes > 2 {
                return None;
            }
            for patch in &patches {
                self.supports.append_indices(patch, bytes);
            }
            let readers: String = readers.iter().map(|bits| format!(", {bits:#x}")).collect();
            let fields = format!("arguments.support<uint4>({table}), {scale:?}f, {is_kept}");
            let stencil =
                format!("const Stencil<{}, {size}{readers}> {name} = {{{fields}}};", 8 * bytes);
            self.declarations.insert(name.clone(), stencil);
        }
        Some(name)
    }
}

fn compressed_rows(name: &str, layout: &SparseLayout) -> String {
    let index = match layout.index_bytes {
        1 => "unsigned char",
        2 => "unsigned short",
        _ => "unsigned",
    };
    let array = |item: &str, word: usize| format!("arguments.support<{item}>({word})");
    let rows = match layout.rows {
        Rows::Degree(degree) => format!("{degree}, nullptr"),
        Rows::Offsets(word) => format!("IRREGULAR, {}", array("unsigned", word)),
    };
    let values = match layout.values {
        Values::Uniform(value) => format!("false, nullptr, {value:?}f"),
        Values::Stored(word) => format!("true, {}, 0", array("float", word)),
    };
    let (indices, has_hubs) = (array(index, layout.indices), !layout.segments.is_empty());
    let fields = format!("{indices}, {rows}, {values}, {has_hubs}");
    format!("const Sparse<{index}, {}> {name} = {{{fields}}};", layout.unroll())
}
