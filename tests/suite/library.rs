//! Training and predicting without files.
