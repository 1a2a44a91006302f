"""python-crfsuite's side of interchange.rs. DATA is gzipped, and has no values or escapes.

check                   only imports it
train DATA MODEL        runs a few iterations
tag DATA MODEL OUTPUT   writes JSON Lines: the features, with its labels and marginals
"""

import gzip
import itertools
import json
import sys

import pycrfsuite


def sentences(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for is_blank, lines in itertools.groupby(file, str.isspace):
            if not is_blank:
                rows = [line.rstrip("\n").split("\t") for line in lines]
                yield [row[1:] for row in rows], [row[0] for row in rows]


def train(data, model):
    trainer = pycrfsuite.Trainer("lbfgs", {"c1": 0.05, "max_iterations": 15}, verbose=False)
    for features, labels in sentences(data):
        trainer.append(features, labels)
    trainer.train(model)


def tag(data, model, output):
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    names = tagger.labels()
    with open(output, "w", encoding="utf-8") as file:
        for features, _ in sentences(data):
            labels = tagger.tag(features)
            marginals = [{name: tagger.marginal(name, at) for name in names} for at in range(len(labels))]
            line = {"features": features, "peer_labels": labels, "peer_marginals": marginals}
            print(json.dumps(line), file=file)


{"check": lambda: None, "train": train, "tag": tag}[sys.argv[1]](*sys.argv[2:])
