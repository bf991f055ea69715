"""As much of MQTT 5 as it takes to reach its limits."""
import struct

from raw import Raw

RETAIN, QOS_1, QOS_2 = 1, 2, 4


def text(value):
    return struct.pack(">H", len(value)) + value.encode()


def length(size):
    return bytes([size]) if size < 128 else bytes([128 + size % 128]) + length(size // 128)


def sized(body):
    return length(len(body)) + body


def user_property(name, value):
    return b"\x26" + text(name) + text(value)


def connect(name="", properties=b"", clean=True):
    return b"\x10" + sized(
        text("MQTT") + bytes([5, 2 * clean, 0, 0]) + sized(properties) + text(name))


def publish(topic, payload=b"", properties=b"", flags=2, number=1):
    """`flags` has the QoS in bits 1 and 2, and retain in bit 0."""
    return bytes([0x30 | flags]) + sized(
        text(topic) + struct.pack(">H", number) + sized(properties) + payload)


def subscribe(*filters, properties=b"", qos=0):
    return b"\x82" + sized(
        b"\0\1" + sized(properties) + b"".join(text(each) + bytes([qos]) for each in filters))


class Mqtt(Raw):
    """Version 5."""

    def read_length(self):
        byte = self.read(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * self.read_length()

    def packet(self):
        """The kind and the body of the next one."""
        return self.read(1)[0] >> 4, self.read(self.read_length())

    def answer(self):
        """The next packet but a PUBLISH: "" if it has no reason code for failure, else the
        code and the reason string."""
        kind = 3
        while kind == 3:
            kind, body = self.packet()
        code = {2: body[1:2], 4: body[2:3], 5: body[2:3], 9: body[-1:], 14: body[:1]}[kind]
        return f"0x{code.hex()} {body.decode('latin-1')}" if code >= b"\x80" else ""
