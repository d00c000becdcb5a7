use monograph::advise::{Advisor, Choice, Fallback, Rule, Settings, Votes};
use monograph::error::{Error, Setting};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

/// A file of version 1, which every later release must read.
const STORED: &str = r#"{"format":"monograph-advisor","version":1,"advisor":{"parameter":"drop",
"safe":0.0,"candidates":[1.0,2.0],"features":[{"name":"stretch","min":1.0,"max":9.0}],"forest":[
[[0,5.0,1,2],"acceptable",[1,1.5,3,4],"failed","good"],["good"],[[1,1.5,1,2],"failed","good"]]}}"#;

fn ask(advisor: &Advisor, stretch: f64, rule: Rule) -> Choice {
    advisor.choose(&[("stretch", stretch), ("noise", 2.0)], rule).unwrap()
}

#[test]
fn learns_the_best_value_of_problems_it_has_not_seen() {
    let (advisor, summary) = fit(&clean_log()).unwrap();
    assert_eq!(summary.problems, 40);
    assert_eq!(summary.outcomes, Votes { failed: 50, acceptable: 40, good: 30 });
    assert!(summary.accuracy > 0.85, "{summary:?}");
    let [noise, stretch, drop] = summary.importance[..] else { panic!("{summary:?}") };
    assert!(noise < stretch.min(drop) / 2.0, "{summary:?}");
    assert!((noise + stretch + drop - 1.0).abs() < 1e-12);
    for rule in [Rule::Hybrid, Rule::Likeliest, Rule::Smallest] {
        for (stretch, best) in [(4.5, 1.0), (15.5, 2.0), (24.5, 3.0)] {
            let choice = ask(&advisor, stretch, rule);
            assert_eq!((choice.value, choice.fallback), (best, None));
        }
        let hopeless = ask(&advisor, 35.5, rule);
        assert_eq!((hopeless.value, hopeless.fallback), (SAFE, Some(Fallback::NoGoodCandidate)));
    }
}

#[test]
fn out_of_range_gives_the_safe_value_and_names_the_feature() {
    let (advisor, _) = fit(&clean_log()).unwrap();
    for stretch in [-1e-6, 39.001] {
        let choice = ask(&advisor, stretch, Rule::default());
        let reason = format!("stretch is {stretch:?}, outside the trained range 0.0 to 39.0");
        assert_eq!((choice.value, choice.fallback.unwrap().to_string()), (SAFE, reason));
    }
    for stretch in [0.0, 39.0, 39.0 + 1e-12] {
        assert_eq!(ask(&advisor, stretch, Rule::default()).candidates.len(), 3);
    }
}

#[test]
fn features_must_be_given_once_each() {
    let (advisor, _) = fit(&clean_log()).unwrap();
    let choose = |features: &[_]| advisor.choose(features, Rule::default());
    assert_refused(choose(&[("stretch", 1.0)]), "`noise` is missing");
    assert_refused(choose(&[("strech", 1.0)]), "`strech` is no feature");
    assert_refused(choose(&[("noise", 1.0), ("Noise", 1.0)]), "`Noise` is given twice");
    assert_refused(choose(&[("noise", 1.0), ("stretch", f64::NAN)]), "not a finite number");
}

/// Each problem is run five times with the same random winner, so a fold of runs would score 100%.
#[test]
fn cross_validation_keeps_a_problem_in_one_fold() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let mut log = "x,drop,cost\n".to_owned();
    for problem in 0..60 {
        log +=
            &format!("{problem},1,2\n{problem},2,{}\n", [1, 3][rng.random_range(0..2)]).repeat(5);
    }
    let (_, summary) = fit(&log).unwrap();
    assert!(summary.accuracy < 0.7, "{summary:?}");
}

#[test]
fn good_is_measured_against_the_best_run_that_did_not_fail() {
    let log = "x,drop,cost,failed\n1,1,1,1\n1,2,100,0\n1,3,110,0\n2,1,5,0\n2,2,5.6,0\n2,3,9,0\n";
    let outcomes = |good_within| fit_with(log, &[], Settings { good_within, ..settings() });
    assert_eq!(outcomes(10.0).unwrap().1.outcomes, Votes { failed: 1, acceptable: 2, good: 3 });
    assert_eq!(outcomes(0.0).unwrap().1.outcomes, Votes { failed: 1, acceptable: 3, good: 2 });
    assert!(matches!(outcomes(f64::NAN), Err(Error::Setting { setting: Setting::GoodWithin, .. })));
}

#[test]
fn a_log_of_good_runs_alone_gives_the_smallest_value() {
    let (advisor, summary) = fit("x,drop,cost\n1,1,7\n1,2,7\n2,1,8\n2,2,8\n").unwrap();
    assert_eq!((summary.accuracy, summary.importance), (1.0, vec![0.0; 2]));
    assert_eq!(advisor.choose(&[("x", 1.5)], Rule::default()).unwrap().value, 1.0);
}

#[test]
fn a_seed_gives_one_forest_on_any_number_of_threads() {
    let fit_on = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| fit_with(&clean_log(), &[], Settings { seed, ..settings() })).unwrap().0
    };
    assert_eq!(fit_on(1, 5), fit_on(3, 5));
    assert_ne!(fit_on(1, 5), fit_on(1, 6));
}

#[test]
fn a_saved_advisor_loads_unchanged() {
    let ((advisor, _), saved) = (fit(&clean_log()).unwrap(), file(""));
    advisor.save(saved.path()).unwrap();
    assert_eq!(Advisor::load(saved.path()).unwrap(), advisor);
}

#[test]
fn version_1_is_read() {
    let advisor = Advisor::load(file(STORED).path()).unwrap();
    let choice = advisor.choose(&[("stretch", 5.0)], Rule::default()).unwrap();
    assert_eq!(choice.value, 2.0);
    assert_eq!(choice.candidates[0].votes, Votes { failed: 1, acceptable: 1, good: 1 });
    assert_eq!(choice.candidates[1].votes, Votes { failed: 0, acceptable: 1, good: 2 });
}

#[test]
fn a_damaged_file_is_refused() {
    for (sound, damaged, cause) in [
        (r#""version":1"#, r#""version":3"#, "its format is version 3"),
        (r#""version":1"#, r#""version":2"#, "does not match its `checksum`"),
        ("monograph-advisor", "other", "holds no advisor"),
        ("[1,1.5,3,4]", "[1,1.5,2,4]", "a tree is broken"),
        ("[1,1.5,3,4]", "[1,1.5,3,5]", "a tree is broken"),
        ("[1,1.5,3,4]", "[2,1.5,3,4]", "a tree is broken"),
        (r#"["good"]"#, "[]", "a tree is broken"),
        ("acceptable", "fine", "neither a split nor an outcome"),
        ("[1.0,2.0]", "[2.0,1.0]", "candidates"),
        ("9.0", "0.5", "range is empty"),
        ("]]}}", "", "damaged"),
    ] {
        assert_refused(Advisor::load(file(STORED.replace(sound, damaged)).path()), cause);
    }
}
