//! Embeds the headers of `cuda/`, and writes the Rust twin of each type that they mark `REPR_C`.

mod parse;
mod twin;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../cuda");
    let (root, out) = (Path::new("../cuda"), PathBuf::from(env::var("OUT_DIR").expect("cargo")));
    let (mut headers, mut twins) = (String::new(), String::new());
    let mut plain = ["i32", "u32", "f32"].map(String::from).to_vec();
    for name in headers_under(root, "")? {
        let text = fs::read_to_string(root.join(&name))?;
        headers += &format!("({name:?}, {text:?}),\n");
        twins.extend(parse::items(&text).iter().map(|item| twin::of(item, &name, &mut plain)));
    }
    fs::write(out.join("headers.rs"), format!("&[\n{headers}]\n"))?;
    fs::write(out.join("arguments.rs"), twins)
}

/// Sorted, since they are part of the key of each cached kernel.
fn headers_under(root: &Path, folder: &str) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in root.join(folder).read_dir()? {
        let name = format!("{folder}{}", entry?.file_name().display());
        if root.join(&name).is_dir() {
            names.extend(headers_under(root, &format!("{name}/"))?);
        } else if name.ends_with(".cuh") {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}
