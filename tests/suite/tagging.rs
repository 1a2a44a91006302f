//! Explaining and streaming the labels of a CRF.
