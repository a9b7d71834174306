"""Keeping the two ends of a command's output."""

HEAD = 16_000
TAIL = 48_000  # Test runners and compilers put their verdict last.


class Output:
    def __init__(self) -> None:
        self.size = 0
        self._kept = bytearray()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._kept += chunk
        del self._kept[HEAD:-TAIL]

    def text(self) -> str:
        left_out = self.size - len(self._kept)
        gap = f"\n[{left_out:,} bytes left out]\n".encode() if left_out else b""
        return (self._kept[:HEAD] + gap + self._kept[HEAD:]).decode(errors="replace")
