//! Files that are one JSON object: advisors, walks and simulations.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::envelope::{Envelope, FORMAT_VERSION, blank_checksum, seal};
use crate::Result;

/// The content stands under the name of its kind.
#[derive(Serialize)]
struct Written<'a, T> {
    checksum: String,
    format: String,
    version: u32,
    #[serde(flatten)]
    content: BTreeMap<&'a str, T>,
}

#[derive(Deserialize)]
struct Stored<T> {
    /// A walk of version 1 has none.
    format: Option<String>,
    version: u32,
    #[serde(alias = "advisor", alias = "walk", alias = "simulation")]
    content: T,
}

/// Writes a file of some `kind`, whole or not at all.
pub fn save(path: &Path, kind: &str, content: &impl Serialize) -> Result<()> {
    let (checksum, format, content) = (blank_checksum(), format(kind), [(kind, content)].into());
    let written = Written { checksum, format, version: FORMAT_VERSION, content };
    seal(path, serde_json::to_vec(&written).expect("plain data has a JSON form"))
}

pub fn load<T: DeserializeOwned>(path: &Path, kind: &str) -> Result<T> {
    let file = Envelope::read(path)?;
    let damaged = |error| file.refuse(format!("it is damaged, or holds no {kind}: {error}"));
    let head: Stored<Option<IgnoredAny>> = serde_json::from_slice(&file.bytes).map_err(damaged)?;
    file.check(head.version, head.version > 1)?;
    if let Some(other) = head.format.filter(|found| *found != format(kind)) {
        return Err(file.refuse(format!("it holds no {kind}, but has the format `{other}`")));
    }
    Ok(serde_json::from_slice::<Stored<T>>(&file.bytes).map_err(damaged)?.content)
}

fn format(kind: &str) -> String {
    format!("monograph-{kind}")
}
