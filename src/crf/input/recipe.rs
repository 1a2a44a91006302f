//! How text becomes features: the one entry to every reader.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::builder::{Builder, Purpose};
use super::columns::Widths;
use super::format::{Categorical, Format, Kind};
use super::header::{Header, Schema};
use super::merge::merge;
use super::pieces::{Piece, Pieces, after_last_blank_line, after_last_line};
use super::spellings::Spellings;
use super::template::Template;
use super::{columns, conllu, crfsuite, csv, jsonl};
use crate::crf::corpus::{Corpus, NODES, Vocabulary};
use crate::delimited::SAMPLE;
use crate::error::{Error, Result};
use crate::names::Names;
use crate::source::Source;

/// Stored in the model, together with what reading the training data has shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recipe {
    kind: Kind,
    pub(super) format: Format,
    /// Without one, words get the built-in features.
    pub(super) template: Option<Template>,
    pub(super) schema: Schema,
    /// In column input, how many columns precede the label.
    pub(super) inputs: Option<usize>,
    /// In place of the format's own.
    #[serde(skip)]
    pub(super) piece_size: Option<usize>,
}

/// One file's format, with what its first lines have shown.
pub(super) enum Layout {
    Columns(Widths),
    Crfsuite,
    Conllu { label: usize },
    Csv(Header),
    Jsonl,
}

impl Layout {
    pub(super) fn boundary(&self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Csv(header) => csv::boundary(bytes, header),
            Self::Jsonl => after_last_line(bytes),
            _ => after_last_blank_line(bytes),
        }
    }
}

fn meaningless(key: &str, format: Format) -> Error {
    let cause = format!("`{key}` has no meaning for {} input", format.name());
    Error::input(cause, "remove it, or set `format` to the data's format")
}

impl Recipe {
    pub fn new(
        kind: Kind,
        format: Format,
        template: Option<&Source>,
        label: Option<String>,
        sequence: Option<String>,
        categorical: Categorical,
    ) -> Result<Self> {
        let name = format.name();
        if kind == Kind::Graph && format != Format::Jsonl {
            let remedy =
                "write the graphs as JSON Lines, in a .jsonl file or with `format = \"jsonl\"`";
            return Err(Error::input(format!("{name} input cannot describe a graph"), remedy));
        }
        if kind == Kind::Chain && format == Format::Csv && sequence.is_none() {
            return Err(Error::input(
                "nothing says which rows of the CSV input form a sequence",
                "set `sequence` to the column that names each row's sequence, or use `kind = \"logistic\"`",
            ));
        }
        for (key, is_set, formats) in [
            ("template", template.is_some(), &[Format::Columns, Format::Conllu][..]),
            ("label", label.is_some(), &[Format::Csv, Format::Conllu]),
            ("sequence", sequence.is_some(), &[Format::Csv]),
            ("categorical", categorical != Categorical::None, &[Format::Csv]),
        ] {
            if is_set && !formats.contains(&format) {
                return Err(meaningless(key, format));
            }
        }
        let template = template.map(Template::new).transpose()?;
        if format == Format::Conllu {
            let label = conllu::label_column(label.as_deref())?;
            template
                .iter()
                .try_for_each(|template| template.check_columns(conllu::COLUMNS.len(), label))?;
        }
        let schema = Schema { label, sequence, categorical, features: None, ignored: Vec::new() };
        Ok(Self { kind, format, template, schema, inputs: None, piece_size: None })
    }

    /// With these columns of a table left out.
    pub fn ignoring(mut self, columns: Vec<String>) -> Result<Self> {
        if !columns.is_empty() && self.format != Format::Csv {
            return Err(meaningless("ignore", self.format));
        }
        self.schema.ignored = columns;
        Ok(self)
    }

    /// A warning about two of a table's categories that are spelt almost alike.
    pub fn doubt_about(&self, vocabulary: &Vocabulary) -> Option<String> {
        let features = (self.format == Format::Csv).then_some(&vocabulary.features[NODES])?;
        let spellings = Spellings::new(features);
        features.iter().find_map(|name| spellings.doubt(name))
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether the model is a chain with plain weights for pairs of labels.
    pub fn has_transitions(&self) -> bool {
        self.kind == Kind::Chain
            && self.template.as_ref().is_none_or(|template| template.has_transitions)
    }

    fn adds_bias(&self) -> bool {
        self.kind == Kind::Logistic || self.format == Format::Csv
    }

    /// In words, the features that reading makes, unless the input names them all itself.
    pub fn implied_features(&self) -> Option<String> {
        let made = match (self.format, &self.template) {
            (Format::Crfsuite | Format::Jsonl, _) => None,
            (Format::Csv, _) => {
                Some("each number under its column's name, and each category as `column:value`")
            }
            (_, Some(_)) => Some("each template line's whole expansion, as in `U02:the`"),
            (_, None) => Some("the built-in template's features, by their names in weights.csv"),
        };
        let bias = self.adds_bias().then_some("the feature `bias` once at every token");
        bias.into_iter().chain(made).map(String::from).reduce(|all, next| all + ", " + &next)
    }

    /// Labels and features are numbered by first appearance.
    pub fn read_training(&mut self, paths: &[PathBuf]) -> Result<(Corpus, Vocabulary)> {
        self.read(paths, Purpose::Training)
    }

    /// Features are numbered as in `known`, and others dropped. The labels are the known ones
    /// followed by any new ones.
    pub fn read_labelled(&self, paths: &[PathBuf], known: &Vocabulary) -> Result<(Corpus, Names)> {
        let (corpus, vocabulary) = self.clone().read(paths, Purpose::Scoring(known))?;
        Ok((corpus, vocabulary.labels))
    }

    /// One file through an [`Annotator`](super::Annotator), with its labels unknown.
    #[cfg(test)]
    pub fn annotate(
        &self,
        path: &Path,
        known: &Vocabulary,
        predict: super::annotator::Predict,
        write: super::annotator::Write,
    ) -> Result<()> {
        let mut annotator = super::Annotator::new(self, known);
        annotator.annotate(path, predict, write)?;
        annotator.finish(write)
    }

    fn read(&mut self, paths: &[PathBuf], purpose: Purpose) -> Result<(Corpus, Vocabulary)> {
        let (mut corpus, mut vocabulary) = purpose.start();
        let mut files = Vec::new();
        for path in paths {
            let (pieces, layout) = self.open(path, purpose)?;
            let file = pieces.file().to_string();
            pieces.process(
                |bytes| layout.boundary(bytes),
                |piece| self.parse(piece, &layout, purpose),
                |part| merge(&mut corpus, &mut vocabulary, part).map_err(|error| error.at(&file)),
            )?;
            files.push(file);
        }
        let (cause, remedy) = if corpus.weights.is_empty() {
            ("there are no instances here", "check the path, and that the file is not empty")
        } else if corpus.labels.items().is_empty() {
            ("every label here is unknown", "fill in the labels, or check `label` and `format`")
        } else {
            return Ok((corpus, vocabulary));
        };
        Err(Error::input(cause, remedy).at(files.join(", ")))
    }

    /// Learns the data's columns if this is the first file to show them.
    pub(super) fn open(&mut self, path: &Path, purpose: Purpose) -> Result<(Pieces, Layout)> {
        let format = Format::of(path).unwrap_or(self.format);
        if !self.accepts(format) {
            let (found, own) = (format.name(), self.format.name());
            return Err(Error::input(
                format!("this file's name says {found}, which cannot give the features of this model's {own} input"),
                format!("convert it to {own}, or if it is that already, rename it"),
            )
            .at(path.display()));
        }
        let mut pieces = Pieces::open(path, self.piece_size.unwrap_or(format.piece_size()))?;
        let needs_labels = purpose.needs_labels();
        let layout = match format {
            Format::Columns => {
                Layout::Columns(Widths::new(pieces.head(1)?, &mut self.inputs, needs_labels)?)
            }
            Format::Crfsuite => Layout::Crfsuite,
            Format::Conllu => {
                self.inputs = (self.format == Format::Columns).then_some(1);
                Layout::Conllu { label: conllu::label_column(self.schema.label.as_deref())? }
            }
            Format::Csv => {
                let is_chain = self.kind == Kind::Chain;
                let mut header =
                    Header::new(pieces.head(SAMPLE)?, &mut self.schema, needs_labels, is_chain)?;
                if let Some(known) = purpose.known() {
                    header.spellings = Spellings::new(&known.features[NODES]);
                }
                pieces.take(header.end);
                Layout::Csv(header)
            }
            Format::Jsonl => Layout::Jsonl,
        };
        if let (Some(template), Some(inputs)) = (&self.template, self.inputs) {
            template.check_columns(inputs + 1, inputs)?;
        }
        Ok((pieces, layout))
    }

    /// Formats that name their features can stand in for one another, and CoNLL-U for bare words.
    fn accepts(&self, format: Format) -> bool {
        match (self.format, format) {
            _ if self.kind == Kind::Graph => format == Format::Jsonl,
            (Format::Crfsuite | Format::Jsonl | Format::Csv, Format::Crfsuite | Format::Jsonl) => {
                true
            }
            (Format::Columns, Format::Conllu) => self.inputs.is_none_or(|inputs| inputs == 1),
            (own, _) => own == format,
        }
    }

    pub(super) fn builder<'a>(&self, purpose: Purpose<'a>) -> Builder<'a> {
        Builder::new(self.kind, purpose, self.adds_bias())
    }

    pub(super) fn parse<'a>(
        &self,
        piece: Piece,
        layout: &Layout,
        purpose: Purpose<'a>,
    ) -> Result<Builder<'a>> {
        let mut builder = self.builder(purpose);
        let template = self.template.as_ref();
        match layout {
            Layout::Columns(widths) => columns::parse(piece, *widths, template, &mut builder),
            Layout::Crfsuite => crfsuite::parse(piece, &mut builder),
            Layout::Conllu { label } => {
                let only_form = template.is_none() || self.format == Format::Columns;
                conllu::parse(piece, *label, only_form, template, &mut builder)
            }
            Layout::Csv(header) => csv::parse(piece, header, &mut builder),
            Layout::Jsonl => jsonl::parse(piece, &mut builder),
        }?;
        Ok(builder)
    }
}

#[cfg(test)]
mod tests {
    use crate::crf::input::testing::*;
    use flate2::{Compression, write::GzEncoder};
    use std::io::Write;

    #[test]
    fn a_stored_recipe_reads_columns_in_another_order() {
        let mut recipe = words(Categorical::All);
        let known = train(&mut recipe, "word,letter,p,q\n1,a,1,2\n").unwrap().1;
        let recipe: Recipe = postcard::from_bytes(&postcard::to_stdvec(&recipe).unwrap()).unwrap();
        let read = |name, text| with_file(name, text, |path| recipe.read_labelled(&[path], &known));
        let (corpus, labels) = read("data", "Q,Letter,P,WORD\n2,b,9,1\n").unwrap();
        assert_eq!(labels.iter().collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!(describe(&corpus, &Vocabulary { labels, ..known.clone() }), ["b: q:2 bias"]);

        assert!(read("data", "word,letter,p\n1,a,1\n").unwrap_err().to_string().contains("`q`"));
        assert_eq!(read("data.crfsuite", "a\tp\\:1\n").unwrap().0.layers[1].features[0], [0, 2]);
        assert!(read("data.conllu", "").unwrap_err().to_string().contains("name says conllu"));
    }

    #[test]
    fn a_compressed_file_is_read_whole_or_refused() {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all("A\tx\n\n".repeat(100).as_bytes()).unwrap();
        let bytes = encoder.finish().unwrap();
        let read = |bytes: &[u8]| {
            with_file("data.gz", bytes, |path| {
                recipe(Kind::Chain, Format::Crfsuite).read_training(&[path])
            })
        };
        assert_eq!(read(&bytes).unwrap().0.len(), 100);
        assert!(read(&bytes[..bytes.len() - 9]).unwrap_err().to_string().contains("cannot read"));
    }
}
