import pytest

from course_lib.errors import CourseError
from grader.store.folders import timestamp_of
from grader.times import read_duration, read_time


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2027-02-01 23:59:00 UTC", "2027-02-01 23:59:00"),
        ("2027-02-01 23:59 PST", "2027-02-02 07:59:00"),
        ("2027-07-01 23:59 edt", "2027-07-02 03:59:00"),
        ("2027-02-01 23:59:00 +01:00", "2027-02-01 22:59:00"),
        ("2027-02-01T23:59:00-0800", "2027-02-02 07:59:00"),
        ("2027-02-01T23:59:00.250000Z", "2027-02-01 23:59:00.250000"),
        ("2027-02-01 12:00 GMT+5:30", "2027-02-01 06:30:00"),
        ("2027-07-01 12:00 Europe/London", "2027-07-01 11:00:00"),
        ("2027-02-01 12:00 America/Los_Angeles", "2027-02-01 20:00:00"),
        ("Feb 2, 2027 at 10am  CET", "2027-02-02 09:00:00"),
        ("1 February 2027, 11:59 PM UTC", "2027-02-01 23:59:00"),
    ],
)
def test_a_time_is_read_in_its_zone(text, utc):
    assert str(read_time(text)) == utc


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2027-02-01 23:59", "a zone"),
        ("2027-02-01 UTC", "a time"),
        ("2027-02-01 23:59 IST", "different times"),
        ("2027-02-01 23:59 CST", "different times"),
        ("2027-02-01 23:59 Europe/Nowhere", "unknown"),
        ("2027-02-01 23:59 +25:00", "unknown"),
        ("2027-07-01 23:59 PST", "is on PDT"),
        ("2027-03-28 02:30 Europe/Berlin", "clocks change"),
        ("2027-10-31 02:30 Europe/Berlin", "clocks change"),
        ("01/02/2027 23:59 UTC", "more than one date"),
        ("Feb 1 23:59 UTC", "more than one date"),
        ("2027-02-30 23:59 UTC", "not a date"),
    ],
)
def test_a_time_that_could_be_misread_is_refused(text, cause):
    with pytest.raises(CourseError, match=cause):
        read_time(text)


def test_a_timestamp_file(tmp_path):
    assert timestamp_of(tmp_path) is None
    for text, hour in {"10:00:00.5": 10, "10:00:00 PST\r\n": 18, "10:00:00 +0100": 9}.items():
        (tmp_path / "timestamp.txt").write_text(f"\ufeff2027-02-01 {text}")
        assert timestamp_of(tmp_path).hour == hour
    (tmp_path / "timestamp.txt").write_text("2027-02-01 10:00:00 BST")
    with pytest.raises(CourseError, match="timestamp.txt"):
        timestamp_of(tmp_path)


def test_lengths_of_time():
    texts = ["0", "15m", "1.5 hours", "1d 12h", "2 days 3 hours", "1 min 5 secs", "1w"]
    assert list(map(read_duration, texts)) == [0, 900, 5400, 129600, 183600, 65, 604800]
    for text in ("2", "", "-1d", "1 month", "1,5h"):
        with pytest.raises(CourseError):
            read_duration(text)
