std_msgs/Header header
string link_name
BoundingVolume constraint_region
float64 weight
