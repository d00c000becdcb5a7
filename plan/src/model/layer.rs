//! One layer of a model: read, printed and lowered as its entry in [`KINDS`] says.

use std::fmt;

use super::argument::{Argument, Given};
use super::kinds::{KINDS, Kind, Lowering, Site, Trait};
use crate::lower::Lowered;
use crate::lower::affine::affine;
use crate::lower::builder::{Builder, Value};
use crate::ops::Activation;

/// One layer, such as `conv:16:5`.
#[derive(Clone)]
pub struct Layer {
    kind: &'static Kind,
    arguments: Vec<Given>,
}

impl Layer {
    /// How each kind of layer is written, as `conv:C[:K]`, and a line on what it does.
    pub fn kinds() -> impl Iterator<Item = (String, &'static str)> {
        KINDS.iter().map(|kind| (form(kind), kind.help))
    }

    /// The name of its kind, such as `conv`.
    pub fn name(&self) -> &'static str {
        self.kind.name
    }

    /// The channels that it gives, if it has weights.
    pub fn width(&self) -> Option<usize> {
        self.kind.arguments.starts_with(&[Argument::Width]).then(|| self.arguments[0].count())
    }

    /// Whether it turns the nodes of a sample into one row.
    pub fn is_readout(&self) -> bool {
        matches!(self.kind.lowering, Lowering::Readout(_))
    }

    /// Whether its kind has a trait.
    pub fn is(&self, wanted: Trait) -> bool {
        self.kind.traits.contains(&wanted)
    }

    /// The layer that `text` names, or the end of a sentence on what is wrong with it.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split(':').map(str::trim).collect();
        let (name, words) = (words[0], &words[1..]);
        let Some(kind) = KINDS.iter().find(|kind| kind.name == name) else {
            return Err(if text.trim().is_empty() { "is empty".to_owned() } else { unknown() });
        };
        let misspelt = || format!("is written {}", form(kind));
        let left_out = kind.arguments.get(words.len()..).ok_or_else(misspelt)?;
        let defaults = left_out.iter().map(|argument| argument.default().ok_or_else(misspelt));
        let given = kind.arguments.iter().zip(words).map(|(argument, word)| {
            argument.parse(word).map_err(|rule| format!("is wrong: {rule}"))
        });
        Ok(Self { kind, arguments: given.chain(defaults).collect::<Result<_, _>>()? })
    }

    pub(super) fn lower(
        &self,
        builder: &mut Builder,
        x: Value,
        activation: Activation,
    ) -> Lowered<Value> {
        let inputs = x.buffer.columns;
        let width = self.width().unwrap_or(inputs);
        let site = Site { x, inputs, width, activation, arguments: &self.arguments };
        match self.kind.lowering {
            Lowering::Formula(formula) => {
                let formula = formula(builder, site)?;
                Ok(affine(builder, x, &formula, x.buffer.rows, activation))
            }
            Lowering::Ops(ops) => ops(builder, site),
            Lowering::Readout(readout) => {
                builder.move_to(None);
                Ok(readout(builder, x))
            }
        }
    }
}

/// Leaves out the last arguments where they are the defaults.
impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pairs = self.kind.arguments.iter().zip(&self.arguments);
        let last = pairs.rposition(|(argument, &given)| argument.default() != Some(given));
        let written = &self.arguments[..last.map_or(0, |last| last + 1)];
        f.write_str(self.name())?;
        written.iter().try_for_each(|given| write!(f, ":{given}"))
    }
}

impl fmt::Debug for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Layer {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && self.arguments == other.arguments
    }
}

fn form(kind: &Kind) -> String {
    kind.arguments.iter().fold(kind.name.to_owned(), |form, argument| form + &argument.form())
}

fn unknown() -> String {
    let forms: Vec<_> = KINDS.iter().map(form).collect();
    let presets = super::PRESETS.map(|(name, _)| name).join(", ");
    format!("is unknown; the layers are {}, and the presets {presets}", forms.join(", "))
}
