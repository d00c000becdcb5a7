//! What follows a layer's name, as the `16` and the `5` of `conv:16:5` do.

use std::fmt;

/// What a kind of layer takes in one place.
#[derive(PartialEq)]
pub(super) enum Argument {
    /// The channels that the layer gives. A layer with weights has this first, and no other has it.
    Width,
    /// A whole number from 1 to `most`, which messages call `what`.
    Count { what: &'static str, most: usize, default: Option<usize> },
    /// A number from 0 up to, but without, 1.
    Probability,
    /// One of these words, by default the first.
    Word(&'static [&'static str]),
}

/// What a layer was given in one place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Given {
    Count(usize),
    Probability(f32),
    Word(&'static str),
}

impl Argument {
    const MAX_WIDTH: usize = 1 << 20;

    /// How it is written, with its colon.
    pub fn form(&self) -> String {
        let form = match self {
            Self::Width => ":C".to_owned(),
            Self::Count { .. } => ":K".to_owned(),
            Self::Probability => ":P".to_owned(),
            Self::Word(words) => format!(":{}", words.join("|:")),
        };
        if self.default().is_some() { format!("[{form}]") } else { form }
    }

    /// What it is where it is left out.
    pub fn default(&self) -> Option<Given> {
        match *self {
            Self::Width | Self::Probability => None,
            Self::Count { default, .. } => default.map(Given::Count),
            Self::Word(words) => Some(Given::Word(words[0])),
        }
    }

    /// The value of `text`, or the rule that it breaks.
    pub fn parse(&self, text: &str) -> Result<Given, String> {
        let count = |what, most| {
            let count = text.parse().ok().filter(|count| (1..=most).contains(count));
            let rule = || format!("its {what} must be a whole number from 1 to {most}");
            count.map(Given::Count).ok_or_else(rule)
        };
        match *self {
            Self::Width => count("width", Self::MAX_WIDTH),
            Self::Count { what, most, .. } => count(what, most),
            Self::Probability => {
                let probability = text.parse().ok().filter(|it| (0.0..1.0).contains(it));
                let rule = || "its probability must be at least 0 and below 1".to_owned();
                probability.map(Given::Probability).ok_or_else(rule)
            }
            Self::Word(words) => {
                let word = words.iter().copied().find(|&word| word == text);
                let rule = || format!("`{text}` must be {}", words.join(" or "));
                word.map(Given::Word).ok_or_else(rule)
            }
        }
    }
}

/// A lowering knows what its own arguments are, so asking for anything else is a bug in it.
impl Given {
    pub fn count(self) -> usize {
        if let Self::Count(count) = self { count } else { panic!("`{self}` is no count") }
    }

    pub fn probability(self) -> f32 {
        if let Self::Probability(it) = self { it } else { panic!("`{self}` is no probability") }
    }
}

impl fmt::Display for Given {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Probability(probability) => probability.fmt(f),
            Self::Word(word) => word.fmt(f),
        }
    }
}
