"""Receives a message of its own through a filter.   Usage: python3 round_trip.py [HOST:PORT]"""
import sys

import plait

with plait.Client(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:7400") as client:
    low = client.subscribe("flights/#", where="altitude < 3000")
    client.publish("flights/uk", {"altitude": 9000})
    client.publish("flights/uk", {"altitude": 2900})
    message = next(low)
    print(message.topic, message.json())
