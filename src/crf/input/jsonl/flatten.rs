//! Any JSON value as named features, flattened as python-crfsuite does.

use std::fmt::{self, Write};

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::crf::input::memory::Features;

impl<'de> Deserialize<'de> for Features {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut features = Self::default();
        Flatten { features: &mut features, path: &mut String::new(), index: None }
            .deserialize(deserializer)?;
        Ok(features)
    }
}

/// Reads one value. `path` holds the keys above it, each followed by a colon, and `index` its place
/// in a list, which names anything but a string.
struct Flatten<'a> {
    features: &'a mut Features,
    path: &'a mut String,
    index: Option<usize>,
}

impl Flatten<'_> {
    fn enter(&mut self) {
        if let Some(index) = self.index {
            _ = write!(self.path, "{index}:");
        }
    }

    fn child(&mut self, index: Option<usize>) -> Flatten<'_> {
        Flatten { features: self.features, path: self.path, index }
    }
}

impl<'de> DeserializeSeed<'de> for Flatten<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Flatten<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("features")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E: serde::de::Error>(self, value: bool) -> Result<(), E> {
        self.visit_f64(value.into())
    }

    fn visit_i64<E: serde::de::Error>(self, value: i64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: serde::de::Error>(self, value: u64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E>(mut self, value: f64) -> Result<(), E> {
        self.enter();
        self.features.names.push_str(self.path.strip_suffix(':').unwrap_or_default());
        self.features.items.push((self.features.names.len(), value));
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.features.names.extend([self.path.as_str(), text]);
        self.features.items.push((self.features.names.len(), 1.0));
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        self.enter();
        let (length, mut index) = (self.path.len(), 0);
        while list.next_element_seed(self.child(Some(index)))?.is_some() {
            self.path.truncate(length);
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        self.enter();
        let length = self.path.len();
        while map.next_key_seed(Key(self.path))?.is_some() {
            map.next_value_seed(self.child(None))?;
            self.path.truncate(length);
        }
        Ok(())
    }
}

/// Appends a key to the path, without allocating.
struct Key<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<(), E> {
        self.0.extend([key, ":"]);
        Ok(())
    }
}
