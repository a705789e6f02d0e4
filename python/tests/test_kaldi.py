import pytest

import kaldi_commands
import rowcl

RECORDS = {record["id"]: record for record in kaldi_commands.load()}


@pytest.mark.parametrize("on_device", [False, True])
def test_every_recorded_command_gives_the_checksum_of_kaldi(ctx, on_device):
    for number, record in RECORDS.items():
        command = kaldi_commands.Command(
            record, lambda x: rowcl.to_device(x, ctx=ctx) if on_device else x
        )
        command.prepare(ctx)()
        assert command.checksum() == record["crc32"], number


def test_what_kaldi_splits_into_blocks_is_blocks_and_so_is_some_that_it_cannot_split():
    def is_blocks(record):
        return record.get("kaldi_split") and all("Matrix" in kind for kind in record["kaldi_split"])

    numbers = [number for number, record in RECORDS.items() if is_blocks(record)]
    assert numbers == [18, 20, 31]
    for number in [*numbers, 12, 13]:
        description = kaldi_commands.Command(RECORDS[number]).plan().describe()
        assert description.count(" block, 0 strided, 0 indexed") == 2, description
