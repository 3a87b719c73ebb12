"""Qpid Proton's side of CrossClientTest. Messages are written as JSON.

proton_peer.py URL ADDRESS send MESSAGE
proton_peer.py URL ADDRESS receive        prints the message
"""

import json
import sys

from proton import Message
from proton.utils import BlockingConnection

url, address, action, *arguments = sys.argv[1:]
connection = BlockingConnection(url, timeout=20, allowed_mechs="ANONYMOUS")
if action == "send":
    fields = json.loads(arguments[0])
    message = Message(
        body=fields["body"].encode(),
        inferred=True,  # a data section
        id=fields["id"],
        correlation_id=fields["correlationId"],
        subject=fields["subject"],
        properties=fields["properties"],
    )
    connection.create_sender(address).send(message)
else:
    receiver = connection.create_receiver(address)
    message = receiver.receive()
    receiver.accept()
    fields = {
        "body": bytes(message.body).decode(),
        "id": message.id,
        "correlationId": message.correlation_id,
        "subject": message.subject,
        "properties": message.properties,
    }
    print(json.dumps(fields))
connection.close()
