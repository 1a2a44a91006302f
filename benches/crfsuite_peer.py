"""python-crfsuite as a whole command, for the `crfsuite` benchmark.

train FILE MODEL ALGORITHM [KEY=VALUE...]   prints the last loss, and the seconds spent in training
tag FILE MODEL                              prints the labels
"""

import sys
import time

import pycrfsuite


def sequences(path):
    """The benchmark's files have no feature values, so a field is a name."""
    with open(path, encoding="utf-8") as file:
        rows = []
        for line in file:
            if line.strip():
                rows.append(line.rstrip("\n").split("\t"))
            elif rows:
                yield [row[1:] for row in rows], [row[0] for row in rows]
                rows = []
        if rows:
            yield [row[1:] for row in rows], [row[0] for row in rows]


command, path, model, *settings = sys.argv[1:]
if command == "train":
    parameters = dict(setting.split("=") for setting in settings[1:])
    trainer = pycrfsuite.Trainer(settings[0], parameters, verbose=False)
    for features, labels in sequences(path):
        trainer.append(features, labels)
    started = time.perf_counter()
    trainer.train(model)
    print(trainer.logparser.last_iteration["loss"], time.perf_counter() - started)
else:
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    for features, _ in sequences(path):
        print("\n".join(tagger.tag(features)), end="\n\n")
