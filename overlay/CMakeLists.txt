plait_layer(overlay USES protocol)
