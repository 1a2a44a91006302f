//! Decoding under forced labels and labelling schemes.
