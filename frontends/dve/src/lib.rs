//! The importer for DiVinE's DVE models.
