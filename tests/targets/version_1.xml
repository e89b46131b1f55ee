<?xml version="1.0"?>
<net name="version_1" version="11">
	<layers>
		<layer id="0" name="projection" type="Parameter" version="opset1">
			<data shape="?,?,9" element_type="f32" />
			<output>
				<port id="0" precision="FP32" names="projection">
					<dim>-1</dim>
					<dim>-1</dim>
					<dim>9</dim>
				</port>
			</output>
		</layer>
		<layer id="1" name="weights" type="Parameter" version="opset1">
			<data shape="9,5" element_type="f32" />
			<output>
				<port id="0" precision="FP32" names="weights">
					<dim>9</dim>
					<dim>5</dim>
				</port>
			</output>
		</layer>
		<layer id="2" name="mask" type="Parameter" version="opset1">
			<data shape="?,?" element_type="boolean" />
			<output>
				<port id="0" precision="BOOL" names="mask">
					<dim>-1</dim>
					<dim>-1</dim>
				</port>
			</output>
		</layer>
		<layer id="3" name="initial_state" type="Parameter" version="opset1">
			<data shape="?,3" element_type="f32" />
			<output>
				<port id="0" precision="FP32" names="initial_state">
					<dim>-1</dim>
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="4" name="gru" type="GRUKernel" version="ov_gru_1">
			<data gate_activation="hard_sigmoid" candidate_activation="tanh" reset="after" direction="reverse" masked="true" />
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>-1</dim>
					<dim>9</dim>
				</port>
				<port id="1" precision="FP32">
					<dim>9</dim>
					<dim>5</dim>
				</port>
				<port id="2" precision="BOOL">
					<dim>-1</dim>
					<dim>-1</dim>
				</port>
				<port id="3" precision="FP32">
					<dim>-1</dim>
					<dim>3</dim>
				</port>
			</input>
			<output>
				<port id="4" precision="FP32" names="every_step">
					<dim>-1</dim>
					<dim>-1</dim>
					<dim>3</dim>
				</port>
				<port id="5" precision="FP32" names="final_state">
					<dim>-1</dim>
					<dim>3</dim>
				</port>
			</output>
		</layer>
		<layer id="5" name="every_step" type="Result" version="opset1" output_names="every_step">
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>-1</dim>
					<dim>3</dim>
				</port>
			</input>
		</layer>
		<layer id="6" name="final_state" type="Result" version="opset1" output_names="final_state">
			<input>
				<port id="0" precision="FP32">
					<dim>-1</dim>
					<dim>3</dim>
				</port>
			</input>
		</layer>
	</layers>
	<edges>
		<edge from-layer="0" from-port="0" to-layer="4" to-port="0" />
		<edge from-layer="1" from-port="0" to-layer="4" to-port="1" />
		<edge from-layer="2" from-port="0" to-layer="4" to-port="2" />
		<edge from-layer="3" from-port="0" to-layer="4" to-port="3" />
		<edge from-layer="4" from-port="4" to-layer="5" to-port="0" />
		<edge from-layer="4" from-port="5" to-layer="6" to-port="0" />
	</edges>
</net>
