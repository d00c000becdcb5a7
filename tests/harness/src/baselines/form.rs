//! The ways to build a graph convolution from library calls.

use std::fmt;

use super::library::Algorithm;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// The published way: a small product for each sample, with stride 0 on a dense L̄ and on W.
    StridedGemm,
    /// One CSR matrix for a strided batch of samples, and one GEMM for all rows.
    StridedSparse,
    /// `[node, sample, channel]`, in which L̄ X is one SpMM.
    NodeMajorSparse,
    /// The same with a dense L̄, in which it is one GEMM.
    NodeMajorDense,
}

/// A family, and the choices that are open in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Form {
    pub family: Family,
    pub algorithm: Algorithm,
    /// Whether cuBLASLt adds the bias and applies ReLU as it multiplies.
    pub has_epilogue: bool,
    /// Whether a weight's gradient is a batch of products over slices of the rows. Otherwise it
    /// is one thin product, which the library may or may not split.
    pub slices_gradient: bool,
}

type Change = fn(Form) -> Form;

impl Family {
    pub const ALL: [Self; 4] =
        [Self::StridedGemm, Self::StridedSparse, Self::NodeMajorSparse, Self::NodeMajorDense];

    pub fn name(self) -> &'static str {
        match self {
            Self::StridedGemm => "gemmStridedBatched",
            Self::StridedSparse => "cuSPARSE strided",
            Self::NodeMajorSparse => "node-major cuSPARSE",
            Self::NodeMajorDense => "node-major dense",
        }
    }

    pub fn is_node_major(self) -> bool {
        matches!(self, Self::NodeMajorSparse | Self::NodeMajorDense)
    }

    pub fn is_dense(self) -> bool {
        matches!(self, Self::StridedGemm | Self::NodeMajorDense)
    }

    /// The form that a search starts from.
    pub fn plain(self) -> Form {
        Form {
            family: self,
            algorithm: Algorithm::Alg2,
            has_epilogue: false,
            slices_gradient: false,
        }
    }

    /// The changes to try, one after another, on the fastest form so far.
    pub fn changes(self, has_weights: bool, trains: bool) -> Vec<Change> {
        let is_free = self != Self::StridedGemm;
        let all: [(bool, Change); 4] = [
            (!self.is_dense(), |form| Form { algorithm: Algorithm::Alg1, ..form }),
            (self == Self::NodeMajorSparse, |form| Form { algorithm: Algorithm::Alg3, ..form }),
            (is_free && has_weights, |form| Form { has_epilogue: true, ..form }),
            (is_free && trains, |form| Form { slices_gradient: true, ..form }),
        ];
        all.into_iter().filter_map(|(applies, change)| applies.then_some(change)).collect()
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let algorithm = format!("CSR_{:?}", self.algorithm).to_uppercase();
        let choices = [
            (!self.family.is_dense(), algorithm.as_str()),
            (self.has_epilogue, "epilogue"),
            (self.slices_gradient, "sliced dW"),
        ];
        let made = choices.into_iter().filter_map(|(is_made, name)| is_made.then_some(name));
        f.write_str(&Vec::from_iter(made).join(", "))
    }
}
