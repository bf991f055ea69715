plait_layer(broker/gateways USES broker/core)
plait_unity_groups(plait_broker_gateways *.cpp mqtt/*.cpp queue/*.cpp)
