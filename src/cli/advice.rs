//! The library's errors in the command line's words: its flags, and what to do with them.

use monograph::Error;
use monograph::error::{Change, Choice, Holds, Mismatch, RunKind, Setting, Value};

const CHOOSE_SCALING: &str = "add `--scaling extensive` if the target grows with the number of \
    nodes, as a total energy does, or `--scaling intensive` if it does not, as an energy per atom";
const REPEAT_DATA: &str = "to resume, repeat its --graph, its --x and --y or --data, and any \
    --test-fraction or --validation-fraction";

/// What the command prints for an error.
pub fn message(error: &Error) -> String {
    match error {
        Error::Setting { setting, rule } => format!("{} {rule}", flag(*setting)),
        Error::Ambiguous { cause, choices } | Error::NotConverged { cause, choices }
            if !choices.is_empty() =>
        {
            format!("{cause}; {}", alternatives(choices))
        }
        Error::OutsideDomain(_) => {
            format!("{error}; add --extrapolate to use the model there anyway")
        }
        Error::UnknownScaling(_) => format!("{error}; {CHOOSE_SCALING}"),
        Error::Folder { path, holds } => format!("{}: {}", path.display(), in_folder(holds)),
        Error::CannotResume { path, mismatch: Mismatch::Settings(changes) } => {
            let changes = Vec::from_iter(changes.iter().map(changed)).join(", and ");
            format!("{}: this run cannot be resumed: it was started {changes}", path.display())
        }
        Error::CannotResume { mismatch: Mismatch::Data, .. } => format!("{error}; {REPEAT_DATA}"),
        Error::Diverged { learning_rate: Some(rate), .. } => {
            format!("{error}; try a --learning-rate below {rate}")
        }
        Error::NoCompiler(_) => format!("{error}; use --device cpu"),
        _ => error.to_string(),
    }
}

fn flag(setting: Setting) -> String {
    match setting {
        Setting::Window => "--energy-window".to_owned(),
        Setting::Coldest => "--temperatures".to_owned(),
        _ => format!("--{}", setting.name().replace('_', "-")),
    }
}

/// A flag with its value, as it is typed.
fn argument(setting: Setting, value: &Value) -> String {
    let flag = flag(setting);
    match (setting, value) {
        (Setting::Nodes, Value::Any) => flag + " N",
        (Setting::Species, _) | (_, Value::Any | Value::Higher | Value::Unset) => flag,
        (_, Value::Switch(is_on)) => flag + if *is_on { " yes" } else { " no" },
        (_, Value::Range([low, high])) => format!("{flag}={low},{high}"),
        _ => format!("{flag} {value}"),
    }
}

/// "give A to do this, B to do that, or C". A verb is said only where it changes.
fn alternatives(choices: &[Choice]) -> String {
    let (mut text, mut last_verb) = (String::new(), "");
    for (index, Choice { settings, purpose }) in choices.iter().enumerate() {
        text += match index {
            0 => "",
            1 if choices.len() == 2 && choices[0].purpose.is_empty() => " or ",
            _ if index + 1 == choices.len() => ", or ",
            _ => ", ",
        };
        let verb = if let [(_, Value::Higher)] = settings[..] { "raise " } else { "give " };
        if std::mem::replace(&mut last_verb, verb) != verb {
            text += verb;
        }
        let arguments = settings.iter().map(|(setting, value)| argument(*setting, value));
        text += format!("{} {purpose}", Vec::from_iter(arguments).join(" ")).trim_end();
    }
    text
}

fn changed(Change { setting, was, now }: &Change) -> String {
    match (was, now) {
        (Value::Unset, _) => format!("without {}", flag(*setting)),
        (_, Value::Unset) => format!("with {}", argument(*setting, was)),
        _ => format!("with {}, not {now}", argument(*setting, was)),
    }
}

fn in_folder(holds: &Holds) -> String {
    let advice = match holds {
        Holds::EarlierRun => "add --resume to continue it or --overwrite to replace it",
        Holds::Results(_) => "choose another --out, or add --overwrite",
        Holds::NoRun => "name one with --out",
        Holds::OtherKind(kind) => {
            let source = match kind {
                RunKind::Training => "`train`".to_owned(),
                RunKind::Comparison => "`compare`".to_owned(),
                RunKind::Walk => "`ising thermo`".to_owned(),
                RunKind::Simulation => "`simulate`".to_owned(),
                other => other.to_string(),
            };
            return format!("it holds the results of {source}; choose another --out");
        }
        _ => return holds.to_string(),
    };
    format!("{holds}; {advice}")
}

#[cfg(test)]
mod tests {
    use clap::{Command, CommandFactory};

    use super::*;
    use crate::cli::Cli;

    fn has_flag(command: &Command, flag: &str) -> bool {
        command.get_arguments().any(|argument| argument.get_long() == flag.strip_prefix("--"))
            || command.get_subcommands().any(|below| has_flag(below, flag))
    }

    #[test]
    fn every_setting_has_a_flag() {
        for &setting in Setting::ALL {
            assert!(has_flag(&Cli::command(), &flag(setting)), "{setting}");
        }
    }

    #[test]
    fn choices_read_as_one_sentence() {
        let choice = |setting, value, purpose| Choice { settings: vec![(setting, value)], purpose };
        let count_line =
            [true, false].map(|is_on| choice(Setting::CountLine, Value::Switch(is_on), ""));
        assert_eq!(alternatives(&count_line), "give --count-line yes or --count-line no");
        let walk = [
            choice(Setting::Steps, Value::Higher, ""),
            choice(Setting::Coldest, Value::Higher, "for a model"),
            choice(Setting::Window, Value::Any, "to skip some"),
        ];
        let expected =
            "raise --steps, --temperatures for a model, or give --energy-window to skip some";
        assert_eq!(alternatives(&walk), expected);
    }
}
