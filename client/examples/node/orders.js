// A filter, a replay and a work queue with the `mqtt` package, 4.3 or later.
//
//   npm install mqtt
//   plait topic set 'orders/#' --delivery durable
//   node orders.js filter|replay|work [URL]
//   plait pub orders/eu '{"id": 1, "total": 250}'
'use strict';

const mqtt = require('mqtt');

const [mode, url = 'mqtt://127.0.0.1:1883'] = process.argv.slice(2);

function fail(error) {
  console.error(error.message || error.code);
  process.exit(1);
}

/** Connects and subscribes. After a broken connection the package does both again. */
function subscribe(topic, userProperties, options = {}) {
  const client = mqtt.connect(url, { protocolVersion: 5, ...options });
  client.on('error', fail);
  client.once('connect', () => {
    client.off('error', fail).on('error', (error) => console.error(error.message));
    client.subscribe(topic, { qos: 1, properties: userProperties && { userProperties } }, (error, granted) => {
      if (error || granted[0].qos >= 0x80) fail(error || new Error(`the broker refused ${topic}`));
      console.error('subscribed');
    });
  });
  return client;
}

function print(topic, payload) {
  console.log(`${topic} ${payload}`);
}

async function ship(order) {
  if (!(order.total > 0)) throw new Error('it has no total');
  console.log(`shipped ${order.id}`);
}

const modes = {
  // The publisher's broker applies the condition, so other orders never leave their site.
  filter() {
    subscribe('orders/#', { where: 'total > 100' }).on('message', print);
  },

  // The last ten minutes, and then live orders. The session outlives a broken connection by a
  // minute, so the replay goes on where it was.
  replay() {
    const session = {
      clientId: `replay-${require('crypto').randomUUID()}`,
      clean: false,
      properties: { sessionExpiryInterval: 60 },
    };
    subscribe('orders/#', { from: '10m' }, session).on('message', print);
  },

  // Each order goes to one worker, and waits while there is none. The PUBACK acknowledges it. With
  // a reason code of 0x80 or above, the order is tried again, and in the end is a dead letter.
  work() {
    async function customHandleAcks(topic, payload, packet, acknowledge) {
      let reason = 0;
      try {
        await ship(JSON.parse(payload));
      } catch (error) {
        console.log(`refused ${payload}: ${error.message}`);
        reason = 0x80;
      }
      acknowledge(reason);
    }
    // The package handles one message at a time, so any more would only wait here.
    subscribe('$share/shippers/orders/#', undefined, { customHandleAcks, properties: { receiveMaximum: 1 } });
  },
};

if (!Object.keys(modes).includes(mode)) fail(new Error('usage: node orders.js filter|replay|work [URL]'));
modes[mode]();
