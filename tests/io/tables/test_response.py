import pandas as pd
import pytest

from sparsemble.exceptions import DataError, SettingError

GENES = "gene,s1,s2,s3,s4\ng1,1,2,3,4\ng2,5,6,7,8\n"


def test_the_response_is_joined_by_identifier_and_unmatched_samples_are_reported(read, write):
    response = write("age;Y;tube\n<50;0,3;s3\n61;0,9;s9\n70;0,1;s1\n40;;s4\n", "clinic.csv")
    frame = read(GENES, transpose=True, target="y", response=response)
    assert frame.fillna(-1).to_dict("list") == {"g1": [1, 3, 4], "g2": [5, 7, 8], "Y": [0.1, 0.3, -1]}
    assert list(frame.index) == ["s1", "s3", "s4"]
    assert "lacks (1): 's2'" in read.notes
    assert "only the response file has (1): 's9'" in read.notes


def test_row_numbers_are_not_mistaken_for_numeric_identifiers(read, write):
    response = write(",patient,y\n1,3,30\n2,1,10\n3,2,20\n", "clinic.csv")
    assert list(read("id,x\n1,5\n2,6\n3,7\n", target="y", response=response)["y"]) == [10, 20, 30]


def test_replicates_share_their_sample_s_response(read, write):
    response = write("tube,y\nb,2\na,<1\nc,3\n", "clinic.csv")
    frame = read("tube,x\nb,5\nb,6\na,7\n", id="tube", target="y", response=response, numeric="y")
    assert list(frame["y"].fillna(-1)) == [2, 2, -1]


def test_the_response_may_be_another_sheet(read, tmp_path):
    path = tmp_path / "study.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"x": [1, 2], "z": [3, 4]}, ["a", "b"]).to_excel(writer, sheet_name="genes")
        pd.DataFrame({"y": [20, 10]}, ["b", "a"]).to_excel(writer, sheet_name="clinic")
    assert list(read(path, target="y", response=path, response_sheet="clinic")["y"]) == [10, 20]


@pytest.mark.parametrize(
    ("data", "response", "message"),
    [
        ("id,x\na,1\nb,2\n", "id,y\na,1\na,2\n", "share an identifier: 'a'"),
        ("id,x\na,1\nb,2\n", "id,y\nc,1\nd,2\n", "No column holds the samples' identifiers"),
        ("id,x\n1,1\n2,2\n", "u,v,y\n1,2,5\n2,1,6\n", "could be in any of 'u', 'v'"),
        ("z,x\n1,1\n2,2\n", "id,y\n1,1\n2,2\n", "no sample identifiers.*--id"),
        ("id,y\na,1\nb,2\n", "id,y\na,1\nb,2\n", "If both files have the column"),
        ("id,x\na,1\nb,2\n", "id,y\na,1\nb,<2\n", "clinic.csv: '<2' at row 3(?!.*--skip-rows 3).*delete it"),
    ],
)
def test_a_doubtful_join_is_refused(read, write, data, response, message):
    with pytest.raises((DataError, SettingError), match=message):
        read(data, target="y", response=write(response, "clinic.csv"))


def counts(samples, before="", annotations=("", "")):
    rows = [
        f"g{g}\t{annotations[1]}" + "\t".join(str(10 * g + i) for i in range(len(samples))) for g in (1, 2)
    ]
    return f"{before}gene\t{annotations[0]}" + "\t".join(samples) + "\n" + "\n".join(rows) + "\n"


def sheet(samples):
    return "sample,y\n#types,numeric\n" + "".join(f"{name},{i}\n" for i, name in enumerate(samples))


def test_what_the_sheet_does_not_name_is_annotation(read, write):
    data = counts("abc", '# Program: counter; "-a"\n', ("Chr\tStart\tLength\t", "chr1;chr1\t1,5;9\t600\t"))
    frame = read(data, transpose=True, target="y", response=write(sheet("cab"), "sheet.csv"))
    assert frame.to_dict("list") == {"g1": [10, 11, 12], "g2": [20, 21, 22], "y": [1, 2, 0]}
    assert "lacks (3): 'Chr', 'Start', 'Length'" in read.notes
    with pytest.raises(DataError, match="--drop 'Chr,Start'"):
        read(data, transpose=True)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("KO.14", "KO-14"), ("X14.b", "14 B"), ("ko_14", "KO14"), ("7", "007"), ("14.0", "14")],
)
def test_identifiers_are_matched_as_r_and_spreadsheets_respell_them(read, write, ours, theirs):
    frame = read(
        counts(["a", ours]), transpose=True, target="y", response=write(sheet([theirs, "a"]), "s.csv")
    )
    assert frame["y"].to_dict() == {"a": 1, ours: 0}
    assert f"such as {theirs!r} with {ours!r}" in read.notes


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(["1-11"], ["11-1"]), (["b+"], ["b-"]), (["b.1"], ["b-1", "b_1"]), (["b.1", "b-1"], ["b_1"])],
)
def test_identifiers_that_only_look_alike_are_not_matched(read, write, ours, theirs):
    response = write(sheet(["a", *theirs]), "s.csv")
    assert list(read(counts(["a", *ours]), transpose=True, target="y", response=response).index) == ["a"]


def test_an_arm_under_another_name_is_not_dropped(read, write):
    response = write(sheet(["c1", "c2", "knockout3", "knockout4", "knockout5"]), "s.csv")
    with pytest.raises(DataError, match=r"3 samples seem to have other names.*'knockout3' has 'KO3'"):
        read(counts(["c1", "c2", "KO3", "KO4", "KO5"]), transpose=True, target="y", response=response)


def test_a_series_matrix_is_the_table_between_its_markers(read, write):
    data = counts("abc", '!Series_title\t"5" wide\n\n!Sample_y\t0\t1\t2\n!series_matrix_table_begin\n')
    response = write(sheet("abc"), "s.csv")
    assert list(read(data + "!series_matrix_table_end\n", transpose=True, target="y", response=response)) == [
        "g1",
        "g2",
        "y",
    ]
    with pytest.raises(DataError, match="cut short"):
        read(data, transpose=True)


def test_files_without_identifiers_are_joined_by_order_on_request(read, write):
    spectra, values = "900,902\n1.5,2\n3.5,4\n5.5,6\n", write("fat\n7.5\nNA\n9.5\n", "reference.csv")
    with pytest.raises(DataError, match="add --join-by-order"):
        read(spectra, target="fat", response=values)
    frame = read(spectra, target="fat", response=values, join_by_order=True)
    assert frame.fillna(0).to_numpy().tolist() == [[1.5, 2, 7.5], [3.5, 4, 0], [5.5, 6, 9.5]]
    with pytest.raises(DataError, match="3 rows for 2 samples"):
        read(spectra, target="fat", response=values, join_by_order=True, skip_rows=2)


def test_a_gap_may_be_spelt_for_a_column_of_either_file(read, write):
    response = write("id,y\na,0\nb,9\n", "clinic.csv")
    frame = read("id,x\na,0\nb,9\n", target="y", response=response, na=["x=0", "y=9"])
    assert frame.fillna(-1).to_dict("list") == {"x": [-1, 9], "y": [0, -1]}
