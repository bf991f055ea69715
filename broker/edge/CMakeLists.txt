plait_layer(broker/edge USES broker/gateways)
plait_unity_groups(plait_broker_edge *.cpp hub/*.cpp)
