plait_layer(qos USES routing)
