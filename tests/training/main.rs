//! Training, saving and predicting, through the library and the command line.

mod advice;
mod commands;
mod crashes;
mod crystals;
mod data;
mod domain;
mod fitting;
mod lbfgs;
mod monte_carlo;
mod own_graphs;
mod resuming;
mod saved;
mod support;
mod transfer;
mod units;
