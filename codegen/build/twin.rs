//! Writes a CUDA type in Rust, with the same layout.

use crate::parse::{Field, Item};

/// `plain` lists the types so far that hold only 32-bit numbers.
pub fn of(item: &Item, header: &str, plain: &mut Vec<String>) -> String {
    let comment = format!("/// Documented in `cuda/{header}`.\n");
    match item {
        Item::Struct { name, fields } => {
            let is_plain = fields.iter().all(|field| plain.iter().any(|it| it == kind(field)));
            plain.extend(is_plain.then(|| name.clone()));
            // Such a struct has no padding, so it can be copied to the device's memory.
            let pod = if is_plain { "#[derive(bytemuck::Pod, bytemuck::Zeroable)]" } else { "" };
            comment + pod + &structure(name, fields)
        }
        Item::Enum { name, variants } => comment + &enumeration(name, variants),
        Item::Constants(constants) => {
            each(constants, |item| format!("{comment}pub const {};", item.replace(" =", ": i32 =")))
        }
    }
}

fn structure(name: &str, fields: &[Field]) -> String {
    let parameters: Vec<_> = fields.iter().filter(|field| field.is_generic).map(kind).collect();
    let with = |bound: &str| each(&parameters, |parameter| format!("{parameter}{bound},"));
    let (plain, defaults, constants) = (with(""), with(": Default"), with(": Constants"));
    let declared = each(fields, |field| format!("pub {}: {},", field.name, kind(field)));
    let initialised = each(fields, |field| {
        let value = match field.default.as_deref() {
            None | Some("nullptr") => "Default::default()",
            Some(value) => value.trim_end_matches('f'),
        };
        format!("{}: {value},", field.name)
    });
    let values: Vec<_> = fields.iter().filter(|field| field.kind.is_some()).collect();
    let listed = each(&values, |Field { name, .. }| {
        format!("self.{name}.list(&format!(\"{{path}}.{name}\"), all);")
    });
    format!(
        "#[derive(Clone, Copy, Debug)] #[repr(C)] pub struct {name}<{plain}> {{ {declared} }}
         impl<{defaults}> Default for {name}<{plain}> {{
             fn default() -> Self {{ Self {{ {initialised} }} }}
         }}
         impl<{constants}> Constants for {name}<{plain}> {{
             fn list(&self, path: &str, all: &mut Vec<(String, String)>) {{ {listed} }}
         }}\n"
    )
}

/// The conversion goes by name, so a variant that either side lacks does not compile.
fn enumeration(name: &str, variants: &[String]) -> String {
    let declared = each(variants, |variant| format!("{variant},"));
    let arms = each(variants, |variant| format!("plan::{name}::{variant} => Self::{variant},"));
    format!(
        "#[derive(Clone, Copy, Debug, Default)] #[repr(C)] pub enum {name} {{ #[default] {declared} }}
         impl From<plan::{name}> for {name} {{
             fn from(value: plan::{name}) -> Self {{ match value {{ {arms} }} }}
         }}
         impl Constants for {name} {{
             fn list(&self, path: &str, all: &mut Vec<(String, String)>) {{
                 all.push((path.to_owned(), format!(\"{name}::{{self:?}}\")));
             }}
         }}\n"
    )
}

fn kind(field: &Field) -> &str {
    match field.kind.as_deref() {
        None => "Address",
        Some("int") => "i32",
        Some("unsigned") => "u32",
        Some("long long") => "i64",
        Some("float") => "f32",
        Some(other) => other,
    }
}

fn each<T>(items: &[T], line: impl Fn(&T) -> String) -> String {
    items.iter().map(|item| line(item) + "\n").collect()
}
