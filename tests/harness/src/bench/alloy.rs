//! The model on which Monte Carlo is timed.

use monograph::Result;
use monograph::backend::Backend;
use monograph::crystal::{self, CrystalModel, Settings};

use crate::alloys::Alloy;

/// A model of [`Alloy::fcc`] with the shape that a default fit gives Cu-Ag-Au: 8 members of 8 squared
/// ReLUs, with pairs to the 13th shell and triplets to the second. A flip changes the sums of 321 sites.
pub fn alloy_model(
    backend: &dyn Backend,
    structures: usize,
    epochs: usize,
) -> Result<CrystalModel> {
    let settings = Settings {
        model: Some("shells:8:relu2,dense:1,sum".parse()?),
        reach: Some(10.5),
        triplet_reach: Some(4.1),
        weight_decay: Some(1e-4),
        epochs: Some(epochs),
        ensemble: Some(8),
        test_fraction: Some(0.0),
        ..Settings::default()
    };
    let outcome = crystal::fit(backend, &Alloy::fcc().data(structures, 16), &settings, &|_| ())?;
    Ok(outcome.model.extrapolating())
}
