use super::*;
use crate::support::assert_refused;

fn atoms(model: &CrystalModel, composition: &str, potentials: &str) -> monograph::Result<String> {
    let system = System::of_crystal(model, &*CPU, [2, 2, 3], &contents(composition, potentials))?;
    let mut atoms =
        Vec::from_iter(system.atoms().iter().map(|(name, count)| format!("{name}{count}")));
    atoms.sort();
    Ok(atoms.concat())
}

#[test]
fn a_composition_is_read_as_people_write_it() {
    for (model, composition, expected) in [
        (&FCC, "cu=3,AU=1", "Ag0Au3Cu9"),
        (&FCC, "Cu=0.5,Ag=0.25,Au=0.25", "Ag3Au3Cu6"),
        (&FCC, "", "Ag4Au4Cu4"),
        (&PEROVSKITE, "Sr=1,Ba=3,O=5,Va=1", "Ba9O30Sr3X6"),
        (&PEROVSKITE, "Ba=0.25,O=0.75", "Ba3O27Sr9X9"),
        (&PEROVSKITE, "Sr=1,Cu=1,O=2.5", "Ba0O30Sr12X6"),
        (&PEROVSKITE, "Sr=0.5,Ba=0.5,Cu=1,O=3", "Ba6O36Sr6X0"),
    ] {
        assert_eq!(atoms(model, composition, "").unwrap(), expected, "{composition}");
    }
    assert_eq!(atoms(&PEROVSKITE, "Sr=1", "O=-5").unwrap(), "Ba0Sr12");
}

#[test]
fn contents_that_are_wrong_or_ambiguous_are_refused() {
    for (model, composition, potentials, cause) in [
        (&FCC, "Cu=1,Zn=1", "", "not Zn"),
        (&FCC, "Cu=1,cu=1", "", "Cu twice"),
        (&FCC, "Cu=1,Au=-1", "", "0 or more for Au"),
        (&FCC, "Cu=1,Au=NaN", "", "0 or more for Au"),
        (&FCC, "Cu=0,Au=0", "", "with nothing"),
        (&FCC, "Cu=1", "", "no atom can move with Ag=0,Au=0,Cu=12"),
        (&FCC, "Cu=0.25,Au=0.25", "", "a share for Ag too"),
        (&FCC, "Cu@2=1", "", "sublattices with a choice are 1"),
        (&FCC, "", "Au=0.1", "a value for Ag or Cu too"),
        (&FCC, "Ag=1", "Cu=0,Au=0.1", "a composition too"),
        (&PEROVSKITE, "O=2.5", "", "a share for X too"),
        (&PEROVSKITE, "Sr=1,Cu=1,O=3.5", "", "42.0 atoms of O for 36 sites"),
        (&PEROVSKITE, "", "Cu=1", "cannot change"),
    ] {
        assert_refused(atoms(model, composition, potentials), cause);
    }
}
