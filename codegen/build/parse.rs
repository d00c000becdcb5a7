//! Reads the types that a header marks `REPR_C`.
//!
//! This is no C++ parser. A marked struct has its fields first, before any function, alias or
//! constant. A mistake shows as Rust that does not compile, or in the emulator's check of sizes.

pub enum Item {
    Struct {
        name: String,
        fields: Vec<Field>,
    },
    /// An `enum class`, whose variants count from zero.
    Enum {
        name: String,
        variants: Vec<String>,
    },
    /// A plain `enum`, whose items each read `NAME = number`.
    Constants(Vec<String>),
}

pub struct Field {
    pub name: String,
    /// Its type without `const` and template arguments, or `None` for a pointer.
    pub kind: Option<String>,
    /// Its initialiser.
    pub default: Option<String>,
    /// Whether its type is a parameter of the struct's template.
    pub is_generic: bool,
}

pub fn items(header: &str) -> Vec<Item> {
    let lines = header.lines().filter(|line| !line.starts_with('#'));
    let code: Vec<_> = lines.map(|line| line.split("//").next().unwrap_or_default()).collect();
    let code = code.join(" ");
    let marks = code.match_indices(" REPR_C ");
    marks.map(|(at, mark)| item(&code[..at], &code[at + mark.len()..])).collect()
}

fn item(before: &str, after: &str) -> Item {
    let head = before.rsplit([';', '}']).next().unwrap_or_default();
    let (name, body) = after.split_once('{').expect("a marked type has a body");
    let (name, body) = (name.trim().to_owned(), body.split('}').next().unwrap_or_default());
    let listed = || body.split(',').map(|item| item.trim().to_owned()).collect();
    if head.ends_with("enum class") {
        return Item::Enum { name, variants: listed() };
    } else if head.ends_with("enum") {
        return Item::Constants(listed());
    }
    let is_field = |statement: &&str| {
        let first_word = statement.split_whitespace().next();
        !matches!(first_word, None | Some("DEVICE" | "template" | "static" | "using" | "struct"))
    };
    let statements = body.split(';').take_while(is_field);
    Item::Struct { name, fields: statements.flat_map(|text| fields(text, head)).collect() }
}

/// The fields of a statement such as `const float *weights, *bias = nullptr`.
fn fields(statement: &str, head: &str) -> Vec<Field> {
    let statement = match (statement.find('<'), statement.rfind('>')) {
        (Some(open), Some(close)) => format!("{}{}", &statement[..open], &statement[close + 1..]),
        _ => statement.to_owned(),
    };
    let mut kind = String::new();
    let field = |declarator: &str| {
        let mut sides = declarator.split('=').map(str::trim);
        let left = sides.next().unwrap_or_default();
        let mut words: Vec<_> =
            left.split([' ', '*']).filter(|word| !matches!(*word, "" | "const")).collect();
        let name = words.pop().expect("a field has a name").to_owned();
        if !words.is_empty() {
            kind = words.join(" ");
        }
        let kind = (!left.contains('*')).then(|| kind.clone());
        let is_generic = kind.as_ref().is_some_and(|kind| head.contains(&format!("class {kind}")));
        Field { name, kind, default: sides.next().map(str::to_owned), is_generic }
    };
    statement.split(',').map(field).collect()
}
