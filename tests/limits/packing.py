"""The parts of a link's format that are not FlatBuffers: packets and compressed headers."""
import io
import struct

PADDING, ACK, REPAIR = 0, 1, 5


def varint(number):
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(out) + bytes([number])


def read_varint(source):
    number = shift = 0
    while (byte := source.read(1)[0]) >= 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift


def packet(number, chunk, content):
    """It has one chunk, and asks for no answer."""
    return struct.pack("<BHB", 0, number % 65536, chunk << 1 | 1) + content


def acknowledgement(asked, arrived_us):
    """The content of a chunk that acknowledges that packet alone."""
    return asked[1:3] + varint(arrived_us) + varint(0) + bytes([1 << 1]) + varint(1)


def whole(encoded, template=0):
    """A frame with its header in full, which defines that template unless it is 0."""
    size, = struct.unpack_from("<I", encoded)
    header, body = encoded[8:8 + size], encoded[8 + size:]
    return varint(template << 1) + varint(size) + header + varint(len(body)) + body


def repeated(template):
    """A frame with that template's header, unedited, and no body."""
    return varint(template << 1 | 1) + b"\0\0"


class Expander:
    """Reads one series of compressed frames, and keeps the templates that they define."""

    def __init__(self):
        self.templates = {}

    def expand(self, compressed):
        """Gives the header and the body of each frame."""
        source = io.BytesIO(compressed)
        while source.tell() < len(compressed):
            template, edited = divmod(read_varint(source), 2)
            if edited:
                header = self.edit(bytearray(self.templates[template]), source)
            else:
                header = self.templates[template] = source.read(read_varint(source))
            yield header, source.read(read_varint(source))

    @staticmethod
    def edit(header, source):
        at = 0
        while edit := source.read(1)[0]:
            skip, size = divmod(edit, 8)
            at += skip if size else 32 * skip
            header[at:at + size] = source.read(size)
            at += size
        return bytes(header)
