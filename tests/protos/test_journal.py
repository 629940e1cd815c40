from pathlib import Path

from tickgate_core.journal import Journal, read_journal


def test_a_journal_cut_anywhere_gives_only_whole_replies_under_their_own_numbers():
    path = Path("journal")
    journal = Journal(path)
    replies = [bytes([number]) * 20 for number in range(5)]
    for number, reply in enumerate(replies):
        if number == 2:
            journal.forget()
        journal.append(reply)
    journal.close()
    assert read_journal(path, 3) == replies[3:]

    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        assert read_journal(path, 2) == replies[2 : 2 + size // (len(whole) // 3)]
