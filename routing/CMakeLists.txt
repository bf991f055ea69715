plait_layer(routing USES overlay)
