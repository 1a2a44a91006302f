//! Markov logic evidence from CSV tables.

use std::fs;

use markov_trainer::Run;

use crate::support::{Folder, assert_close, assert_mentions, in_repository, weights};

const RULES: &str = "Smokes(person)\nRegion(person, region)\nFriends(person, person)\n\
    Region(x,+r) => Smokes(x)\nFriends(x,y) ^ Smokes(x) => Smokes(y)\n";
const JOB: &str = "output = 'run'\n[model]\nkind = 'mln'\nrules = 'rules.mln'\nquery = 'Smokes'\n\
    [data]\ntrain = 'data'\n[tables.people]\nSmokes = { arguments = ['id'], truth = 'smokes' }\n\
    Region = ['id', 'region']\n[tables.friends]\nFriends = ['person', 'friend']\n";
const PEOPLE: &str =
    "id,region,smokes\n007,north,yes\n7,north,no\nAnna,South,yes\nbo,,no\nCy,South,\n";
const FRIENDS: &str = "person,friend\n007,Anna\n7,bo\nAnna,Cy\n";

fn tables(people: &str) -> Folder {
    let folder = Folder::with_job(RULES, "");
    fs::create_dir(folder.path("data")).unwrap();
    folder.write("job.toml", JOB);
    folder.write("data/people.csv", people);
    folder.write("data/friends.csv", FRIENDS);
    folder
}

#[track_caller]
fn assert_same_weights(found: &Run, expected: &Run) {
    assert_eq!(found.weights.len(), expected.weights.len());
    for row in &expected.weights {
        let same = found.weights.iter().find(|other| other.name == row.name).expect(&row.name);
        assert_close(same.weight, row.weight, 1e-6);
    }
}

fn rows(table: &str) -> Vec<csv::StringRecord> {
    csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap).collect()
}

#[test]
fn tables_however_saved_train_as_the_equal_facts() {
    let facts = "Smokes(007) !Smokes(7) Smokes(Anna) !Smokes(\"bo\") ?Smokes(Cy)
        Region(007,\"north\") Region(7,\"north\") Region(Anna,South) Region(Cy,South)
        Friends(007,Anna) Friends(7,\"bo\") Friends(Anna,Cy)";
    let expected = Folder::with_job(RULES, facts).train(&["model.query=Smokes"]);
    let spreadsheet = "\u{feff}Survey, 2024;;\r\n;;\r\nSMOKES;Id;Region\r\nTRUE;007;north\r\n;;\r\n\
        0;7;north\r\n1.0;\"Anna\";South\r\nN;bo\r\nNA;Cy;South";
    for people in [PEOPLE, &PEOPLE.replace(',', "\t"), spreadsheet] {
        assert_same_weights(&tables(people).train(&[]), &expected);
    }

    // By a part of its name, by its header, beside a fact file, and again from the saved job.
    let folder = tables(PEOPLE);
    fs::rename(folder.path("data/people.csv"), folder.path("data/Our-People-2.CSV")).unwrap();
    fs::remove_file(folder.path("data/friends.csv")).unwrap();
    folder.write("data/export.tsv", "friend\tperson\nAnna\t007\nbo\t7\n");
    folder.write("data/more.db", "Friends(Anna,Cy)");
    assert_same_weights(&folder.train(&[]), &expected);
    let saved = folder.load(folder.path("run/job.toml"), &[]);
    assert_same_weights(&markov_trainer::train(&saved, &|_| {}).unwrap(), &expected);
}

#[test]
fn any_id_survives_training_and_prediction() {
    let ids = [
        "007", "7", "7.0", "=1+1", "a,b", "\"q\"", "q", "Q", "\"Q\"", "anna", "Émile", "é", "北京",
        "a b", "ab", "x\ny", "x\\ny", "A//B", "/*", "-5", "1e3", "3M", "A-1", "EXIST", "v", "NA",
    ];
    let table = |width: usize| {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(&["id", "region", "smokes"][..width]).unwrap();
        for (at, id) in ids.iter().enumerate() {
            writer.write_record(&[id, id, ["1", "0"][at % 2]][..width]).unwrap();
        }
        String::from_utf8(writer.into_inner().unwrap()).unwrap()
    };
    let folder = tables(&table(3));
    folder.write("data/friends.csv", "person,friend\n");
    let learned = weights(&folder.train(&[]));
    assert_eq!(learned.len(), ids.len() + 1);

    folder.write("new.csv", table(2));
    let (printed, _) = folder.run("predict --model run new.csv", 0);
    assert!(printed.starts_with("atom,probability,standard_error,predicate,id\n"));
    assert_eq!(rows(&printed).len(), ids.len());
    let (world, _) = folder.run("predict --map --model run new.csv", 0);
    assert_eq!(world.lines().next(), printed.lines().next());
    let id_cells = |table| Vec::from_iter(rows(table).iter().map(|row| row[4].to_string()));
    assert_eq!(id_cells(&world), id_cells(&printed));
    for ((row, id), weight) in rows(&printed).iter().zip(ids).zip(learned) {
        let escape = if id.starts_with(['=', '-']) { "'" } else { "" };
        assert_eq!([&row[3], &row[4]], ["Smokes", &format!("{escape}{id}")]);
        assert_close(row[1].parse().unwrap(), 1.0 / (1.0 + (-weight).exp()), 1e-9);
    }

    folder.write("world.db", folder.run("sample --model run new.csv", 0).0);
    let scores = folder.json("evaluate --model run/learned.mln --query Smokes world.db --json");
    assert_eq!(scores["atoms"], ids.len());
}

#[test]
fn faults_in_the_mapping_are_located() {
    let folder = tables(PEOPLE);
    for (from, to, expected) in [
        ("Region =", "Regoin =", ["job.toml:10", "did you mean `Region`"]),
        ("'id', 'region'", "'id'", ["job.toml:10", "takes 2 argument"]),
        ("truth =", "trth =", ["job.toml:9", "did you mean `truth`"]),
        ("['person', 'friend']", "3", ["job.toml:12", "Predicate = ["]),
        ("'smokes'", "'smoker'", ["people.csv:1", "did you mean `smokes`"]),
        ("'data'", "['data/people.csv', 'data/friends.csv']", ["separate worlds", "nested list"]),
        (&JOB[JOB.find("[tables").unwrap()..], "", ["friends.csv", "[tables.people]"]),
    ] {
        folder.write("job.toml", JOB.replace(from, to));
        assert_mentions(&folder.run("--config job.toml", 2).1, &expected);
    }
}

#[test]
fn faults_in_a_table_are_located() {
    let folder = tables(PEOPLE);
    folder.train(&[]);
    let (_, error) = folder.run("evaluate --model run data/people.csv data/friends.csv", 2);
    assert_mentions(&error, &["separate worlds", "--join"]);
    for (text, expected) in [
        ("id,region,smokes\nA,x,maybe\n", ["other.csv:2", "`maybe`"]),
        ("id,region,smokes\nA,x,1\nA,x,0\n", ["other.csv:3", "other.csv:2"]),
        ("id,region,smokes\nA,x,1,2\n", ["other.csv:2", "more cells"]),
        ("id,region\nA,x\n", ["none of the tables", "no column `smokes`"]),
        ("id,region,smokes,person,friend\n", ["several tables", "name the file"]),
        ("", ["none of the tables", "name the file"]),
    ] {
        folder.write("other.csv", text);
        assert_mentions(&folder.run("evaluate --model run other.csv", 2).1, &expected);
    }
}

#[test]
fn the_example_recovers_the_weights_that_made_its_data() {
    let folder = Folder::new();
    let run = folder.train_example("churn", &[]);
    for (rule, truth) in [("Complained", 1.2), ("Referred", 1.5)] {
        let row = run.weights.iter().find(|row| row.name.starts_with(rule)).unwrap();
        assert_close(row.weight, truth, 3.0 * row.standard_error.unwrap());
    }
    let mut predict = folder.command("predict --model run");
    let output = predict.arg(in_repository("datasets/toys/churn/new")).output().unwrap();
    let predicted = rows(&String::from_utf8(output.stdout).unwrap());
    assert_eq!((predicted.len(), &predicted[0][4]), (20, "00601"));
}

#[test]
fn a_category_in_another_letter_case_is_warned_of() {
    let folder = tables(PEOPLE);
    folder.train(&[]);
    folder.write("people.csv", "id,region\nDi,North\n");
    let (_, warnings) = folder.run("predict --model run people.csv", 0);
    assert_mentions(&warnings, &["`North` for `\"north\"`"]);
}
