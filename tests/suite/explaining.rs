//! What a model holds, and why a network's atom is probable.
