from pathlib import Path

from hypothesis import given, strategies as st

from tickgate_core.journal import Journal, read_journal


@given(st.lists(st.tuples(st.integers(0, 50_000), st.booleans()), max_size=12), st.integers(0, 3))
def test_a_journal_that_is_still_open_gives_the_replies_under_their_own_numbers(steps, skip):
    path = Path("journal")
    path.unlink(missing_ok=True)
    journal, records, first = Journal(path), [], 0
    for number, (size, forget) in enumerate(steps):
        if forget:
            journal.forget()
            first = number
        records.append(bytes([number]) * size)
        journal.append(records[-1])
        assert read_journal(path, first + skip) == records[first + skip :]
    journal.close()
