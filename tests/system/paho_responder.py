"""Answers one request on ask/#, with its payload reversed and its properties.

Usage: paho_responder.py tcp|websockets PORT [CA USER PASSWORD]
"""
import sys

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties


def subscribe(client, _data, _flags, _reason, _properties):
    wishes = Properties(PacketTypes.SUBSCRIBE)
    wishes.UserProperty = [("where", "urgent"), ("budget", "500ms")]
    client.subscribe("ask/#", qos=2, properties=wishes)


def answer(client, _data, request):
    properties = Properties(PacketTypes.PUBLISH)
    for name in ("CorrelationData", "ContentType", "UserProperty"):
        setattr(properties, name, getattr(request.properties, name))
    client.publish(request.properties.ResponseTopic, request.payload[::-1],
                   qos=2, properties=properties)


transport, port, *login = sys.argv[1:]
responder = mqtt.Client(protocol=mqtt.MQTTv5, transport=transport)
if login:
    responder.tls_set(login[0])
    responder.username_pw_set(*login[1:])
responder.on_connect = subscribe
responder.on_subscribe = lambda *_: print("subscribed", flush=True)
responder.on_message = answer
responder.on_publish = lambda client, *_: client.disconnect()
responder.connect("127.0.0.1", int(port))
responder.loop_forever()
