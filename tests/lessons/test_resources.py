import shutil

from micrograd_fr import lessons


def test_digits_splits_single_usps_file_and_reports_it(
    data_directory, tmp_path, monkeypatch, capsys
):
    shutil.copy(data_directory / "USPS_test.txt", tmp_path)
    monkeypatch.setenv("MICROGRAD_FR_DATA", str(tmp_path))
    X_train, X_test, _, _ = lessons.digits()
    assert len(X_train) + len(X_test) == 2007
    assert X_train.shape[1] == 256
    assert "Only USPS_test.txt was found" in capsys.readouterr().out


def test_first_names_reads_one_name_per_line(tmp_path, monkeypatch):
    text = "\ufeffLe Havre\r\n\r\nClermont-Ferrand \nOrle\u0301ans\n"
    (tmp_path / "names.txt").write_bytes(text.encode())
    monkeypatch.setenv("MICROGRAD_FR_DATA", str(tmp_path))
    assert lessons.first_names() == ["le havre", "clermont-ferrand", "orléans"]
