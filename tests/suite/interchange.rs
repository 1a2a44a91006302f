//! CRFsuite's models, both ways.
