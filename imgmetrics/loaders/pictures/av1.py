"""Read the size at which an AV1 picture is coded, by section 5.5 of the AV1 specification."""

import io

_SEQUENCE_HEADER, _HAS_EXTENSION = 1, 0b100
_LONGEST_HEADER = 512


def coded_size(data: bytes) -> tuple[int, int]:
    """Return the width and the height in the first sequence header."""
    stream = io.BytesIO(data)
    while True:
        first = stream.read(1)[0]
        stream.read(bool(first & _HAS_EXTENSION))
        length = 0
        for shift in range(0, 56, 7):
            byte = stream.read(1)[0]
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        content = stream.read(length)
        if first >> 3 == _SEQUENCE_HEADER:
            return _size_in(content[:_LONGEST_HEADER])


def _size_in(header: bytes) -> tuple[int, int]:
    digits = io.StringIO("".join(f"{byte:08b}" for byte in header))

    def bits(count: int = 1) -> int:
        return int(digits.read(count), 2)

    if bits(5) & 1:  # the short header of a still picture
        bits(5)
    else:
        model_bits = 0
        if bits():  # timing
            bits(64)
            if bits():
                zeros = 0
                while not bits():
                    zeros += 1
                digits.read(zeros)
            if bits():
                model_bits = 2 * (bits(5) + 1) + 1
                bits(42)
        has_delay = bits()
        for _ in range(bits(5) + 1):  # operating points
            bits(12)
            if bits(5) > 7:
                bits()
            if model_bits and bits():
                bits(model_bits)
            if has_delay and bits():
                bits(4)
    width_bits, height_bits = bits(4) + 1, bits(4) + 1
    return bits(width_bits) + 1, bits(height_bits) + 1
